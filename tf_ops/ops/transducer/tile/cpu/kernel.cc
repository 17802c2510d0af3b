// A tile's three steps on the CPU.

#include <algorithm>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/transducer/tile/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/scores/cpu/kernel.h"
#include "tf_ops/ops/transducer/tile/op.h"
#include "tf_ops/simd/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::transducer::tile::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Adds the terms of cell `i` to one row of the sums.
template <typename T>
void AddTerms(const grad::Side& side, int64_t i, int64_t row) {
  const int64_t size = side.features;
  const T* terms = static_cast<const T*>(side.terms) + i * size;
  float* sums = side.updated + row * size;
  int64_t f = 0;
  for (; f + kFloatLanes <= size; f += kFloatLanes) {
    StoreFloats(hn::Add(LoadFloats(sums + f), LoadFloats(terms + f)), sums + f);
  }
  for (; f < size; ++f) sums[f] += ToFloat(terms[f]);
}

}  // namespace seqops::transducer::tile::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::transducer::tile {
namespace {

template <typename T>
void CopyUnlessShared(const T* from, int64_t count, T* to) {
  if (from != to) std::copy_n(from, count, to);
}

// A negative row gives zeros.
void CopyRow(const gather::Side& side, int64_t row, int64_t i) {
  char* const to = side.gathered + i * side.row_bytes;
  if (row < 0) {
    std::fill_n(to, side.row_bytes, 0);
  } else {
    std::copy_n(side.source + row * side.row_bytes, side.row_bytes, to);
  }
}

Status Gather(const gather::Problem& problem, Workspace&, ThreadPool& pool) {
  const double bytes = problem.frames.row_bytes + problem.predictions.row_bytes;
  const Sizes& sizes = problem.sizes;
  ParallelForRanges(
      pool, WorkersFor(bytes / sizeof(float) * problem.size, pool.size()),
      problem.size, [&](int64_t first, int64_t last, int) {
        for (int64_t i = first; i < last; ++i) {
          const int64_t cell = problem.SourceOf(i);
          problem.Describe(i, cell);
          CopyRow(problem.frames, cell < 0 ? -1 : sizes.FrameOf(cell), i);
          CopyRow(problem.predictions, cell < 0 ? -1 : sizes.PositionOf(cell),
                  i);
        }
      });
  return {};
}

struct ScoreScratch {
  ScoreScratch(const score::Problem& problem, int, Workspace& workspace)
      : found(workspace.Take<double>(problem.cells.size *
                                     problem.logits.columns())) {}

  const View<double> found;
};

Status Score(const score::Problem& problem, Workspace& workspace,
             ThreadPool& pool) {
  double* const found = ScoreScratch(problem, 1, workspace).found.data();
  const scores::Problem scoring = problem.Scoring(found);
  const bool are_probabilities =
      problem.mark_probabilities && AreProbabilities(scoring.used_cells());
  scores::Compute(scoring, pool);
  CopyUnlessShared(problem.scores,
                   problem.cells.in_grid * problem.logits.columns(),
                   problem.updated);
  for (int64_t i = 0; i < problem.cells.size; ++i) {
    problem.Place(i, found, are_probabilities);
  }
  return {};
}

struct GradScratch {
  // The row of each side's sums that a cell adds to, and the task that does it.
  struct Destination {
    int64_t row, task;
  };

  GradScratch(const grad::Problem& problem, int, Workspace& workspace)
      : destinations(workspace.Take<Destination>(2, problem.cells.size)) {}

  const Matrix<Destination> destinations;
};

// Each row of the sums belongs to one task, which adds its terms in the tile's
// order. So the bits do not depend on the number of threads.
Status AddGradients(const grad::Problem& problem, Workspace& workspace,
                    ThreadPool& pool) {
  const Cells& cells = problem.cells;
  const grad::Side sides[] = {problem.frames, problem.positions};
  const int workers = WorkersFor(
      1.0 * cells.size * (sides[0].features + sides[1].features), pool.size());
  // Each side has this many tasks.
  const int64_t parts = CeilDiv(workers, 2);
  const auto destinations = GradScratch(problem, 1, workspace).destinations;
  int64_t real = 0;
  for (; real < cells.size && cells.IsReal(real); ++real) {
    const int64_t rows[] = {problem.sizes.FrameOf(cells.indices[real]),
                            problem.sizes.PositionOf(cells.indices[real])};
    for (const int s : {0, 1}) {
      destinations[s][real] = {rows[s], s * parts + rows[s] % parts};
    }
  }
  for (const grad::Side& side : sides) {
    CopyUnlessShared(side.sums, side.rows * side.features, side.updated);
  }
  ParallelFor(pool, workers, 2 * parts, [&](int64_t task, int) {
    const grad::Side& side = sides[task / parts];
    if (side.terms == nullptr) return;
    const auto add = VisitFloatType(side.dtype, [](auto type) {
      return SEQOPS_DISPATCH(AddTerms<decltype(type)>);
    });
    const auto own = destinations[task / parts];
    for (int64_t i = 0; i < real; ++i) {
      if (own[i].task == task) add(side, i, own[i].row);
    }
  });
  return {};
}

SEQOPS_REGISTER(
    MakeCpuKernel<gather::Problem, NoScratch, Gather>(gather::Definition()));
SEQOPS_REGISTER(
    MakeCpuKernel<score::Problem, ScoreScratch, Score>(score::Definition()));
SEQOPS_REGISTER(MakeCpuKernel<grad::Problem, GradScratch, AddGradients>(
    grad::Definition()));

}  // namespace
}  // namespace seqops::transducer::tile
#endif  // HWY_ONCE
