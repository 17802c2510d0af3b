// The grid on a GPU, for the ops that build on it.

#ifndef TF_OPS_OPS_TRANSDUCER_GRID_GPU_KERNEL_CU_H_
#define TF_OPS_OPS_TRANSDUCER_GRID_GPU_KERNEL_CU_H_

#include <cstdint>

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/labelled/gpu/find_label.cu.h"
#include "tf_ops/ops/transducer/grid/op.h"

namespace seqops::transducer::grid {

// A block writes a row's targets. Returns the size of its label, or -1 if that
// or a length is bad.
template <typename Target>
__device__ __forceinline__ int64_t ListTargetsOf(int64_t row,
                                                 const Labels& labels,
                                                 const Grid& grid,
                                                 Target* targets) {
  bool bad = grid.IsBad(row);
  LabelRange label = FindAndCheckLabel(labels, row, bad);
  if (bad || label.size >= grid.positions.in_use()) label.size = -1;
  for (int64_t u = threadIdx.x; u < grid.positions.bound; u += cuda::kBlock) {
    targets[row * grid.positions.bound + u] = TargetAt(labels, label, u);
  }
  return label.size;
}

// The GPU's side of Problem::CheckValues.
Status QueueRowCheck(const Problem& problem, cuda::ValueCheck& check);
Status Queue(const Problem& problem, Stream stream);

}  // namespace seqops::transducer::grid

#endif  // TF_OPS_OPS_TRANSDUCER_GRID_GPU_KERNEL_CU_H_
