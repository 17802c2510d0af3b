// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_RAGGED_MEAN_GPU_CHECK_CU_H_
#define TF_OPS_OPS_RAGGED_MEAN_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/ragged_mean/op.h"

namespace seqops::ragged_mean {

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kValues);
  return check.Require(cuda::RaggedRowsFit{problem.rows});
}

}  // namespace seqops::ragged_mean

#endif  // TF_OPS_OPS_RAGGED_MEAN_GPU_CHECK_CU_H_
