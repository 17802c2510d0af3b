// Edit distance on the CPU. Each thread takes whole rows.

#include <algorithm>
#include <tuple>

#include "tf_ops/core/host/row_queue.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/edit_distance/cpu/spelling_comparer.h"
#include "tf_ops/ops/edit_distance/op.h"

namespace seqops::edit_distance {
namespace {

struct RowScratch : SpellingComparer {
  RowScratch(const Problem& problem, Workspace& workspace)
      : SpellingComparer(problem.spellings, problem.hypotheses.width(),
                         problem.references.width(), workspace) {}
};

// Copies a row's tokens without their padding, and returns how many there are.
int64_t CopyRow(const Problem& problem, const Side& side, int64_t row,
                View<int64_t> to) {
  int64_t size = 0;
  const int64_t begin = side.Begin(row);
  const int64_t end = begin + (problem.spellings.present ? side.SizeToSpell(row)
                                                         : side.Size(row));
  for (int64_t i = begin; i < end; ++i) {
    to[size] = side.tokens[i];
    size += !side.IsPadding(to[size]);
  }
  return size;
}

int Workers(const Problem& problem, int threads) {
  const auto typical = [&](const Side& side) {
    return 1.0 * side.width() / (side.is_ragged() ? problem.batch : 1);
  };
  // Shapes do not tell how long a ragged row is, so each worker needs room for
  // all values. This keeps many workers together to about a gigabyte.
  const int64_t room = problem.hypotheses.width() + problem.references.width();
  threads =
      std::min<int64_t>(threads, std::max<int64_t>((1 << 25) / (room + 1), 2));
  return WorkersFor(problem.batch * Comparer::Cost(typical(problem.hypotheses),
                                                   typical(problem.references)),
                    threads);
}

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : queue(problem, problem.batch, Workers(problem, threads), workspace) {}

  RowQueue<RowScratch> queue;
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const auto cost = [&](int64_t row) {
    return Comparer::Cost(problem.hypotheses.Size(row),
                          problem.references.Size(row));
  };
  const auto compare = [&](int64_t row, RowScratch& comparer) {
    std::tie(problem.distances[row], problem.reference_units[row]) =
        comparer.Compare(
            CopyRow(problem, problem.hypotheses, row, comparer.hypothesis),
            CopyRow(problem, problem.references, row, comparer.reference),
            problem.separator);
  };
  Scratch(problem, pool.size(), workspace).queue.Run(pool, cost, compare);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::edit_distance
