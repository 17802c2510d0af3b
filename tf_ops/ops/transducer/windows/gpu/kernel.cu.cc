// The windows on a GPU. A block takes each row.

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/common/gpu/steps.cu.h"
#include "tf_ops/ops/transducer/windows/choice.h"

namespace seqops::transducer::windows {
namespace {

using cuda::kBlock;

__global__ void FindWays(Ways ways) {
  if (threadIdx.x == 0) ways.Find();
}

// Shares `count` items among the block, and waits until all are done.
template <typename Visit>
__device__ __forceinline__ void Share(int64_t count, Visit visit) {
  for (int64_t i = threadIdx.x; i < count; i += kBlock) visit(i);
  __syncthreads();
}

__global__ void __launch_bounds__(kBlock, 1) ChooseWindows(Choice choice) {
  const Grid& grid = choice.problem().grid;
  for (int64_t row = blockIdx.x; row < grid.batch; row += gridDim.x) {
    Share(choice.jumps() ? grid.positions.bound : 0,
          [&](int64_t u) { choice.CountWaiting(row, u); });
    Share(grid.time.bound, [&](int64_t t) { choice.FindBestStart(row, t); });
    Share(1, [&](int64_t) { choice.ConnectStarts(row); });
    Share(grid.time.bound, [&](int64_t t) { choice.WriteWindow(row, t); });
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Choice choice(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("FindWays", FindWays,
                                      {choice.jumps(), cuda::kWarp}, stream,
                                      choice.ways()));
  return cuda::Launch("ChooseWindows", ChooseWindows, {problem.grid.batch},
                      stream, choice);
}

SEQOPS_REGISTER(cuda::MakeGpuKernel<Problem, Choice, Run,
                                    CheckNothing<Problem>>(Definition()));

}  // namespace
}  // namespace seqops::transducer::windows
