// The list on a GPU: it counts each frame's cells, turns the counts into
// places, and goes through the frames again to write.

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/common/gpu/steps.cu.h"
#include "tf_ops/ops/transducer/list/op.h"

namespace seqops::transducer::list {
namespace {

using cuda::kBlock;

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : places(workspace.Take<int64_t>(problem.frames()).data()) {}

  int64_t* places;  // [B * T]
};

__global__ void __launch_bounds__(kBlock)
    CountCells(Problem problem, int64_t* counts) {
  cuda::ForEachIndex(problem.frames(), [&](int64_t frame) {
    int64_t count = 0;
    problem.ForEachCellOf(frame, [&](int64_t) { ++count; });
    counts[frame] = count;
  });
}

// One block, in which each thread has a run of frames.
__global__ void __launch_bounds__(kBlock)
    AddUpCounts(Problem problem, int64_t* counts) {
  const int64_t run = CeilDiv(problem.frames(), kBlock);
  const int64_t begin = threadIdx.x * run;
  const int64_t end = cuda::Min(begin + run, problem.frames());
  int64_t own = 0, place = 0;
  for (int64_t frame = begin; frame < end; ++frame) own += counts[frame];
  int64_t* const of_thread = cuda::SharedMemory<int64_t>();
  of_thread[threadIdx.x] = own;
  __syncthreads();
  for (unsigned i = 0; i < threadIdx.x; ++i) place += of_thread[i];
  for (int64_t frame = begin; frame < end; ++frame) {
    const int64_t count = counts[frame];
    counts[frame] = place;
    place += count;
  }
  if (threadIdx.x == kBlock - 1) *problem.count = place;
}

__global__ void __launch_bounds__(kBlock)
    WriteCells(Problem problem, const int64_t* places) {
  cuda::ForEachIndex(problem.frames(), [&](int64_t frame) {
    int64_t* next = problem.cells + places[frame];
    problem.ForEachCellOf(frame, [&](int64_t cell) { *next++ = cell; });
  });
  const int64_t count = *problem.count;
  cuda::ForEachIndex(problem.capacity - count,
                     [&](int64_t i) { problem.cells[count + i] = -1; });
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  int64_t* const places = Scratch(problem, workspace).places;
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("CountCells", CountCells,
                                      ThreadsFor(problem.frames()), stream,
                                      problem, places));
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("AddUpCounts", AddUpCounts,
                                      {1, kBlock, kBlock * sizeof(int64_t)},
                                      stream, problem, places));
  return cuda::Launch("WriteCells", WriteCells, ThreadsFor(problem.frames()),
                      stream, problem, places);
}

SEQOPS_REGISTER(cuda::MakeGpuKernel<Problem, Scratch, Run,
                                    CheckNothing<Problem>>(Definition()));

}  // namespace
}  // namespace seqops::transducer::list
