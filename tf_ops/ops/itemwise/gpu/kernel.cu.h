// Runs a Problem of ../team.h on a GPU.

#ifndef TF_OPS_OPS_ITEMWISE_GPU_KERNEL_CU_H_
#define TF_OPS_OPS_ITEMWISE_GPU_KERNEL_CU_H_

#include <cstdint>

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::itemwise {

template <typename Team, typename Problem>
__global__ void __launch_bounds__(cuda::kBlock, 1)
    ComputeItems(Problem problem, int64_t items) {
  for (int64_t item = Team::first(); item < items; item += Team::stride()) {
    problem.template Compute<Team>(item);
  }
}

template <typename Problem>
Status RunOnGpu(const Problem& problem, Workspace&, Stream stream) {
  return cuda::VisitTeam(problem.item_size(), [&](auto team) {
    using Team = decltype(team);
    return cuda::Launch("ComputeItems", ComputeItems<Team, Problem>,
                        Team::GridFor(problem.items()), stream, problem,
                        problem.items());
  });
}

// A rule of cuda/rules.cu.h, for a Problem that has `IsBad(i)`.
template <typename Problem>
struct NoneIsBad {
  int64_t threads() const { return count; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(count, [&](int64_t i) { return problem.IsBad(i); });
  }

  Problem problem;
  int64_t count;
};

template <typename Problem, auto kQueueCheck>
GpuKernel ForGpu(const Op& op) {
  return cuda::MakeGpuKernel<Problem, NoScratch, RunOnGpu<Problem>,
                             kQueueCheck>(op);
}

}  // namespace seqops::itemwise

#endif  // TF_OPS_OPS_ITEMWISE_GPU_KERNEL_CU_H_
