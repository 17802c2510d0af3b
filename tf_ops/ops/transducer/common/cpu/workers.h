// How many threads the transducer's kernels use.

#ifndef TF_OPS_OPS_TRANSDUCER_COMMON_CPU_WORKERS_H_
#define TF_OPS_OPS_TRANSDUCER_COMMON_CPU_WORKERS_H_

#include <cstdint>

#include "tf_ops/core/host/parallel.h"
#include "tf_ops/ops/transducer/common/cells.h"

namespace seqops::transducer {

// What a cell costs beside its logits, in the unit of WorkersFor.
inline constexpr double kCostOfCell = 48;

// Threads worth using for one pass of exponentials over the logits.
inline int WorkersForPass(const Logits& logits, int64_t cells, int threads) {
  return WorkersFor((logits.width() + kCostOfCell) * cells, threads);
}

}  // namespace seqops::transducer

#endif  // TF_OPS_OPS_TRANSDUCER_COMMON_CPU_WORKERS_H_
