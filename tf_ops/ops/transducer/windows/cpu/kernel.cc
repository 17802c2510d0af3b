// The windows on the CPU. A row is one thread's task.

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/windows/choice.h"

namespace seqops::transducer::windows {
namespace {

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  constexpr double kCostOfCell = 8;
  const Choice choice(problem, workspace);
  const Grid& grid = problem.grid;
  choice.ways().Find();
  ParallelFor(pool, WorkersFor(kCostOfCell * grid.cells(), pool.size()),
              grid.batch, [&](int64_t row, int) {
                for (int64_t u = 0; choice.jumps() && u < grid.positions.bound;
                     ++u) {
                  choice.CountWaiting(row, u);
                }
                for (int64_t t = 0; t < grid.time.bound; ++t)
                  choice.FindBestStart(row, t);
                choice.ConnectStarts(row);
                for (int64_t t = 0; t < grid.time.bound; ++t)
                  choice.WriteWindow(row, t);
              });
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Choice, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::windows
