// How many threads the CTC kernels use. Costs are in the unit of WorkersFor:
// the time that reading one float takes.

#ifndef TF_OPS_OPS_CTC_COMMON_CPU_WORKERS_H_
#define TF_OPS_OPS_CTC_COMMON_CPU_WORKERS_H_

#include <cstdint>

#include "tf_ops/core/host/parallel.h"
#include "tf_ops/ops/ctc/common/inputs.h"

namespace seqops::ctc {

// Threads worth using for one pass of exponentials over the logits.
inline int WorkersForPass(const Logits& logits, int threads) {
  constexpr double kCostOfFrame = 64;
  return WorkersFor(
      (logits.classes + kCostOfFrame) * logits.batch * logits.time, threads);
}

// The cost of reading a row's logits and sweeping its lattice.
inline double CostOfLattice(const Logits& logits, int64_t frames,
                            int64_t labels) {
  return frames * (logits.classes + 16.0 * (labels + 8));
}

inline double CostOfLattice(const LabelProblem& problem, int64_t row) {
  return CostOfLattice(problem.logits, problem.frames.End(row),
                       problem.labels.Find(row).size);
}

inline int WorkersForLattices(const LabelProblem& problem, int threads) {
  const Logits& logits = problem.logits;
  return WorkersFor(
      logits.batch * CostOfLattice(logits, logits.time, problem.labels.width),
      threads);
}

}  // namespace seqops::ctc

#endif  // TF_OPS_OPS_CTC_COMMON_CPU_WORKERS_H_
