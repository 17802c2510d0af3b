// The GPU's side of each Problem::CheckValues. A round checks nothing, so it
// never waits.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_GPU_CHECK_CU_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/transducer/search/op.h"

namespace seqops::transducer::search {

namespace start {

inline Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kEncoded);
  check.SpareCopyOf(kPastSteps);
  return check.Require(
      cuda::LengthsFit{problem.lengths, problem.rows.bound, problem.time});
}

}  // namespace start

namespace round {

inline Status QueueCheck(Problem&, cuda::ValueCheck&) { return {}; }

}  // namespace round

namespace end {

// It suspects any row of probabilities, even if another has shown logits.
struct NothingWasFound {
  int64_t threads() const { return state.batch; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(state.batch, [&](int64_t row) {
      const Findings& found = state.rows[row].findings;
      return found.negative_place != 0 || found.ShowProbabilities();
    });
  }

  State state;
};

inline Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kSteps);
  check.SpareCopyOf(kPastSteps);
  return check.Require(NothingWasFound{problem.in});
}

}  // namespace end
}  // namespace seqops::transducer::search

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_GPU_CHECK_CU_H_
