// The list on the CPU. One thread writes it, since several would first have to
// count their cells.

#include <algorithm>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/list/op.h"

namespace seqops::transducer::list {
namespace {

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  const View<int64_t> cells(problem.cells, problem.capacity);
  int64_t count = 0;
  for (int64_t frame = 0; frame < problem.frames(); ++frame) {
    problem.ForEachCellOf(frame, [&](int64_t cell) { cells[count++] = cell; });
  }
  std::fill(cells.begin() + count, cells.end(), -1);
  *problem.count = count;
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::list
