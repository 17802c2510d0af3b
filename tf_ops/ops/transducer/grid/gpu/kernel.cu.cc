// The grid on a GPU.

#include "tf_ops/ops/transducer/grid/gpu/kernel.cu.h"

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/labelled/gpu/rules.cu.h"
#include "tf_ops/ops/transducer/common/gpu/rules.cu.h"

namespace seqops::transducer::grid {
namespace {

// Returns the number of frames that the mask keeps.
__device__ __forceinline__ int64_t OrderFrames(const Problem& problem,
                                               int64_t row) {
  const int64_t time = problem.grid.time.bound;
  int64_t kept = 0;
  for (int64_t first = 0; first < time; first += cuda::kBlock) {
    const int64_t t = first + threadIdx.x;
    int found = 0;
    const int before =
        cuda::Block::Scan(t < time && problem.Keeps(row, t), found);
    if (t < time) problem.Place(row, t, kept + before);
    kept += found;
  }
  return kept;
}

// A block for each row.
__global__ void __launch_bounds__(cuda::kBlock, 1)
    DescribeRows(Problem problem) {
  const Grid& grid = problem.grid;
  for (int64_t row = blockIdx.x; row < grid.batch; row += gridDim.x) {
    const int64_t size =
        ListTargetsOf(row, problem.labels, grid, problem.targets);
    const int64_t frames =
        problem.has_mask ? OrderFrames(problem, row) : problem.FramesOf(row);
    if (threadIdx.x != 0) continue;
    problem.sizes[row] = size;
    problem.frames[row] = size < 0 ? 0 : frames;
  }
}

Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  for (const Input& input : {kEncoded, kPredicted, kLogits}) {
    check.SpareCopyOf(input);
  }
  return QueueRowCheck(problem, check);
}

Status Run(const Problem& problem, Workspace&, Stream stream) {
  return Queue(problem, stream);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, NoScratch, Run, QueueCheck>(Definition()));

}  // namespace

Status QueueRowCheck(const Problem& problem, cuda::ValueCheck& check) {
  const Grid& grid = problem.grid;
  return check.Require(RowsFit{grid}, LabelsAreValid{problem.labels, grid.batch,
                                                     grid.positions});
}

Status Queue(const Problem& problem, Stream stream) {
  return cuda::Launch("DescribeRows", DescribeRows,
                      cuda::Block::GridFor(problem.grid.batch), stream,
                      problem);
}

}  // namespace seqops::transducer::grid
