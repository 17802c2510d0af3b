// A thread takes a row, and weighs its cells in the order of their addresses.

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/align/op.h"

namespace seqops::transducer::align {
namespace {

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const Scratch scratch(problem, workspace);
  // An arc takes about as long as reading this many floats.
  constexpr double kCostOfArc = 20;
  const int workers = WorkersFor(
      kCostOfArc * problem.arcs() * problem.grid.cells(), pool.size());
  ParallelFor(pool, workers, problem.grid.batch, [&](int64_t index, int) {
    const Row row(problem, scratch, index);
    bool is_invalid = false;
    for (int64_t t = row.frames() - 1; t >= 0; --t) {
      for (int64_t u = row.labels(); u >= 0; --u) is_invalid |= row.Weigh(t, u);
    }
    row.Trace(is_invalid);
  });
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::align
