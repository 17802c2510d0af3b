// Checks ragged rows on a GPU. One bad limit can make other rows overlap, so it
// makes every row bad.

#ifndef TF_OPS_CUDA_RAGGED_CU_H_
#define TF_OPS_CUDA_RAGGED_CU_H_

#include "tf_ops/core/ragged.h"
#include "tf_ops/cuda/rules.cu.h"

namespace seqops::cuda {

// It is a template so that several files may include it.
template <typename Team>
__global__ void __launch_bounds__(kBlock)
    CheckRaggedRows(RaggedRows ragged, bool* all_fit) {
  const bool bad = Team::Any(RaggedRowsFit{ragged}.IsBroken());
  if (Team::rank() == 0) *all_fit = !bad;
}

inline Status LaunchCheck(const RaggedRows& ragged, bool* all_fit,
                          Stream stream) {
  return Launch("CheckRaggedRows", CheckRaggedRows<Block>, Block::GridFor(1),
                stream, ragged, all_fit);
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_RAGGED_CU_H_
