// The grid on the CPU. It is too little work to share among threads.

#include "tf_ops/ops/transducer/grid/cpu/kernel.h"

#include "tf_ops/core/registry.h"

namespace seqops::transducer::grid {

void Compute(const Problem& problem) {
  const Grid& grid = problem.grid;
  ListTargets(problem.labels, grid, problem.sizes, problem.targets);
  for (int64_t row = 0; row < grid.batch; ++row) {
    int64_t kept = 0;
    for (int64_t t = 0; problem.has_mask && t < grid.time.bound; ++t) {
      problem.Place(row, t, kept);
      kept += problem.Keeps(row, t);
    }
    problem.frames[row] = problem.has_mask ? kept : problem.FramesOf(row);
  }
}

namespace {

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  Compute(problem);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::grid
