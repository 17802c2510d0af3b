// The scores on the CPU: the two passes of a softmax over each cell in use.

#include <algorithm>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/transducer/scores/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/common/cpu/softmaxes-inl.h"
#include "tf_ops/ops/transducer/common/cpu/workers.h"
#include "tf_ops/ops/transducer/scores/cpu/kernel.h"
#include "tf_ops/simd/extended-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::transducer::scores::HWY_NAMESPACE {

using namespace transducer::HWY_NAMESPACE;

// Returns the sum of exp(logit - max), with every step in float64.
template <typename T>
HWY_INLINE double SumInDoubles(const T* logits, int64_t classes, float max) {
  const auto exp = [&](Doubles x) HWY_ATTR {
    return PlainExp(
        hn::Max(hn::Sub(x, hn::Set(dd, max)), hn::Set(dd, kLeastPlainLog)));
  };
  Doubles sum = hn::Zero(dd);
  for (int64_t c = 0; c < classes; c += kFloatLanes) {
    const Floats x = c + kFloatLanes <= classes
                         ? LoadFloats(logits + c)
                         : LoadLastLogits(logits + c, classes - c);
    sum = hn::Add(sum, hn::Add(exp(hn::PromoteLowerTo(dd, x)),
                               exp(hn::PromoteUpperTo(dd, x))));
  }
  return hn::ReduceSum(dd, sum);
}

// Collects cells, and scores them a group at a time.
template <typename T>
class PendingCells {
 public:
  explicit PendingCells(const Problem& problem)
      : problem_(problem),
        group_(std::clamp<int64_t>(kMostLogits / (problem.logits.width() + 1),
                                   4, kFloatLanes)),
        softmaxes_(
            problem.logits.classes,
            std::max(group_, FramesToPrefetch<T>(problem.logits.width())) *
                problem.logits.width()) {}

  HWY_INLINE void Add(int64_t cell, int32_t target, bool in_doubles) {
    const T* logits = problem_.logits.Cell<T>(cell);
    cells_[softmaxes_.size()] = {
        logits, problem_.scores + cell * problem_.logits.columns(), target,
        in_doubles};
    softmaxes_.Add(logits);
  }
  HWY_INLINE bool full() const { return softmaxes_.size() == group_; }

  HWY_NOINLINE HWY_FLATTEN void Finish() {
    const Logits& logits = problem_.logits;
    softmaxes_.Compute([](int, int64_t, Floats) HWY_ATTR {});
    for (int j = 0; j < softmaxes_.size(); ++j) {
      if (!cells_[j].in_doubles) continue;
      softmaxes_.odds[j] =
          SumInDoubles(cells_[j].logits, logits.classes, softmaxes_.maxima[j]) -
          1;
    }
    alignas(kAlignment) double log_sums[kFloatLanes];
    for (int j = 0; j < kFloatLanes; j += kDoubleLanes) {
      hn::Store(hn::Log1p(dd, hn::Load(dd, softmaxes_.odds + j)), dd,
                log_sums + j);
    }
    for (int j = 0; j < softmaxes_.size(); ++j) {
      const Cell cell = cells_[j];
      const float max = softmaxes_.maxima[j];
      cell.scores[kBlankColumn] = Problem::Score(
          logits.At(cell.logits, logits.blank), max, log_sums[j]);
      cell.scores[kLabelColumn] =
          Problem::Score(logits.At(cell.logits, cell.target), max, log_sums[j]);
      if (logits.durations > 0)
        problem_.ScoreDurations(cell.logits, cell.scores);
    }
    softmaxes_.Clear();
  }

 private:
  struct Cell {
    const T* logits;
    double* scores;
    int32_t target;
    bool in_doubles;
  };

  // A group and the next, which is prefetched, should fit the nearest cache if
  // they can.
  static constexpr int64_t kMostLogits = 2048;

  const Problem problem_;
  const int64_t group_;
  Softmaxes<T> softmaxes_;
  Cell cells_[kFloatLanes];
};

// Scores frames [first, last), counted through all rows.
template <typename T>
void ScoreFrames(const Problem& problem, int64_t first, int64_t last) {
  const Grid& grid = problem.grid;
  PendingCells<T> pending(problem);
  int64_t row = first / grid.time.bound, t = first % grid.time.bound;
  for (int64_t i = first; i < last; ++i, ++t) {
    if (t == grid.time.bound) t = 0, ++row;
    if (t >= grid.FramesOf(row)) continue;
    const int32_t* targets = problem.targets + row * grid.positions.bound;
    const int64_t labels = grid.LabelsOf(row), start = grid.Cell(row, t, 0);
    const bool in_doubles = problem.NeedsPreciseSums(row);
    for (int64_t u = 0; u <= labels; ++u) {
      pending.Add(start + u, targets[u], in_doubles);
      if (pending.full()) pending.Finish();
    }
  }
  pending.Finish();
}

}  // namespace seqops::transducer::scores::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::transducer::scores {

void Compute(const Problem& problem, ThreadPool& pool) {
  if (problem.empty()) return;
  const auto score = VisitFloatType(problem.logits.dtype, [](auto type) {
    return SEQOPS_DISPATCH(ScoreFrames<decltype(type)>);
  });
  const Grid& grid = problem.grid;
  ParallelForRanges(
      pool, WorkersForPass(problem.logits, grid.cells(), pool.size()),
      grid.batch * grid.time.bound,
      [&](int64_t first, int64_t last, int) { score(problem, first, last); });
}

namespace {

Status Run(const Problem& problem, Workspace&, ThreadPool& pool) {
  Compute(problem, pool);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::scores
#endif  // HWY_ONCE
