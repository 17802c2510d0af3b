// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_CHECK_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/transducer/common/gpu/rules.cu.h"
#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::lattice {

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kScores);
  return check.Require(DurationsFit(problem.durations, problem.duration_count),
                       RowsFit{problem.grid});
}

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_CHECK_CU_H_
