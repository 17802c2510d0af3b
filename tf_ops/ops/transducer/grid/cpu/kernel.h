// The grid on the CPU, for the ops that build on it.

#ifndef TF_OPS_OPS_TRANSDUCER_GRID_CPU_KERNEL_H_
#define TF_OPS_OPS_TRANSDUCER_GRID_CPU_KERNEL_H_

#include <cstdint>

#include "tf_ops/ops/transducer/grid/op.h"

namespace seqops::transducer::grid {

// Writes the [B] sizes and the [B, V] targets of checked labels.
template <typename Target>
void ListTargets(const Labels& labels, const Grid& grid, int64_t* sizes,
                 Target* targets) {
  for (int64_t row = 0; row < grid.batch; ++row) {
    const LabelRange label = labels.Find(row);
    sizes[row] = label.size;
    for (int64_t u = 0; u < grid.positions.bound; ++u) {
      targets[row * grid.positions.bound + u] = TargetAt(labels, label, u);
    }
  }
}

void Compute(const Problem& problem);

}  // namespace seqops::transducer::grid

#endif  // TF_OPS_OPS_TRANSDUCER_GRID_CPU_KERNEL_H_
