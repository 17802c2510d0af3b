// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_CHECK_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/transducer/common/gpu/rules.cu.h"
#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::lattice {

struct NothingIsMarked {
  SEQOPS_HOST_DEVICE int64_t threads() const {
    return problem.refuse_marked ? problem.grid.cells() : 0;
  }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(threads(),
                         [&](int64_t cell) { return problem.IsMarked(cell); });
  }

  Problem problem;
};

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  if (!problem.refuse_marked) check.SpareCopyOf(kScores);
  return check.Require(DurationsFit(problem.durations, problem.duration_count),
                       RowsFit{problem.grid}, NothingIsMarked{problem});
}

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_CHECK_CU_H_
