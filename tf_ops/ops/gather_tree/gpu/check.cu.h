// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_GATHER_TREE_GPU_CHECK_CU_H_
#define TF_OPS_OPS_GATHER_TREE_GPU_CHECK_CU_H_

#include <cstdint>

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/gather_tree/op.h"

namespace seqops::gather_tree {

// The CPU's kernel checks the parents as it follows them. Here no such kernel
// runs, so they are checked with the rest.
struct ProblemWithParents : Problem {
  static ProblemWithParents Read(const Call& call) {
    return {Problem::Read(call)};
  }
  Status CheckValues() const {
    SEQOPS_RETURN_IF_ERROR(Problem::CheckValues());
    return empty() ? Status() : CheckParents();
  }
};

// A parent that no beam reaches may be anything. But only the work itself finds
// which those are, so this suspects every parent within its row's length.
struct TreeIsValid {
  int64_t threads() const { return cuda::Max<int64_t>(parents(), 1); }
  __device__ bool IsBroken() const {
    return !problem.EndTokenFits() || cuda::AnyItem(parents(), [&](int64_t i) {
      if (problem.IsBeam(problem.parent_ids[i])) return false;
      const int64_t line = i / problem.beam_width;
      const int64_t step =
          problem.time_major ? line / problem.batch : line % problem.time;
      const int64_t row =
          problem.time_major ? line % problem.batch : line / problem.time;
      return step > 0 && step < problem.Length(row);
    });
  }
  SEQOPS_HOST_DEVICE int64_t parents() const {
    return problem.time * problem.batch * problem.beam_width;
  }

  Problem problem;
};

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kStepIds);
  return check.Require(TreeIsValid{problem});
}

}  // namespace seqops::gather_tree

#endif  // TF_OPS_OPS_GATHER_TREE_GPU_CHECK_CU_H_
