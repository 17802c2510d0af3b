// Runs a Problem of ../team.h on the CPU.

#ifndef TF_OPS_OPS_ITEMWISE_CPU_KERNEL_H_
#define TF_OPS_OPS_ITEMWISE_CPU_KERNEL_H_

#include <cstdint>

#include "tf_ops/core/kernel.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::itemwise {

template <typename Problem>
Status RunOnCpu(const Problem& problem, Workspace&, ThreadPool& pool) {
  // Scalar code takes this many times as long as reading a float in a vector.
  constexpr double kCostOfValue = 8;
  const int workers = WorkersFor(
      kCostOfValue * problem.items() * problem.item_size(), pool.size());
  ParallelForRanges(pool, workers, problem.items(),
                    [&](int64_t first, int64_t last, int) {
                      // The compiler can see that no output overwrites a copy.
                      const Problem own = problem;
                      for (int64_t item = first; item < last; ++item) {
                        own.template Compute<Alone>(item);
                      }
                    });
  return {};
}

template <typename Problem>
CpuKernel ForCpu(const Op& op) {
  return MakeCpuKernel<Problem, NoScratch, RunOnCpu<Problem>>(op);
}

}  // namespace seqops::itemwise

#endif  // TF_OPS_OPS_ITEMWISE_CPU_KERNEL_H_
