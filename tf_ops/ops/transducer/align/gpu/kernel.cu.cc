// A block takes a row. No cell of a diagonal leads to another of it, so the
// threads weigh those together.

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/team.cu.h"
#include "tf_ops/ops/transducer/align/op.h"
#include "tf_ops/ops/transducer/lattice/gpu/check.cu.h"

namespace seqops::transducer::align {
namespace {

using cuda::Block;

__global__ void __launch_bounds__(cuda::kBlock, 1)
    FindBestPaths(Problem problem, Scratch scratch) {
  for (int64_t index = Block::first(); index < problem.grid.batch;
       index += Block::stride()) {
    const Row row(problem, scratch, index);
    bool is_invalid = false;
    for (int64_t n = row.frames() + row.labels() - 1; n >= 0; --n) {
      const int64_t last = cuda::Min(n, row.labels());
      for (int64_t u =
               cuda::Max<int64_t>(n + 1 - row.frames(), 0) + Block::rank();
           u <= last; u += Block::size()) {
        is_invalid |= row.Weigh(n - u, u);
      }
      __syncthreads();
    }
    is_invalid = Block::Any(is_invalid);
    if (Block::rank() == 0) row.Trace(is_invalid);
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  return cuda::Launch("FindBestPaths", FindBestPaths,
                      Block::GridFor(problem.grid.batch), stream, problem,
                      Scratch(problem, workspace));
}

SEQOPS_REGISTER(cuda::MakeGpuKernel<Problem, Scratch, Run, lattice::QueueCheck>(
    Definition()));

}  // namespace
}  // namespace seqops::transducer::align
