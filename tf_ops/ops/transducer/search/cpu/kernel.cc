// A transducer's search on the CPU. Only the passes over a cell's classes are
// the CPU's own. They work on a copy of its logits, which stays in the cache.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/transducer/search/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/search/beam.h"
#include "tf_ops/ops/transducer/search/end.h"
#include "tf_ops/ops/transducer/search/greedy.h"
#include "tf_ops/ops/transducer/search/lists.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::transducer::search::round::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Fills whole vectors of `logits`, with -inf for the blank and after the end.
template <typename T>
HWY_INLINE void CopyTokenLogits(const Problem& problem, const Cell<T>& cell,
                                View<float> logits) {
  const int64_t classes = problem.logits.classes;
  int64_t c = 0;
  if (problem.from_logits) {
    for (; c + kFloatLanes <= classes; c += kFloatLanes) {
      StoreFloats(LoadFloats(cell.values() + c), logits.At(c, kFloatLanes));
    }
  }
  for (; c < classes; ++c) logits[c] = cell.Logit(c);
  std::fill(logits.begin() + classes, logits.end(), -INFINITY);
  logits[problem.logits.blank] = -INFINITY;
}

// Returns a logit that the `count` best all reach. Each lane's maximum is
// another token's, so the count-th highest of those will do.
HWY_INLINE float LeastOfBest(View<const float> logits, int64_t count) {
  const Floats none = hn::Set(df, -INFINITY);
  if (count > kFloatLanes) return -FLT_MAX;
  Floats maxima = none;
  for (int64_t c = 0; c < logits.size(); c += kFloatLanes) {
    maxima = hn::Max(maxima, LoadFloats(logits.At(c, kFloatLanes)));
  }
  for (int64_t i = 1; i < count; ++i) {
    const auto is_highest = hn::Eq(maxima, hn::MaxOfLanes(df, maxima));
    maxima = hn::IfThenElse(is_highest, none, maxima);
  }
  return std::max(hn::ReduceMax(df, maxima), -FLT_MAX);
}

// Fills `best` with the likeliest tokens that are not ruled out, and then -1.
HWY_INLINE void FindLikeliest(View<const float> logits, View<int32_t> best) {
  const auto is_better = [&](int32_t a, int32_t b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  };
  int64_t size = 0;  // Of a heap in `best`, with the worst on top.
  Floats least = hn::Set(df, LeastOfBest(logits, best.size()));
  for (int64_t c = 0; c < logits.size(); c += kFloatLanes) {
    const auto high = hn::Ge(LoadFloats(logits.At(c, kFloatLanes)), least);
    if (HWY_LIKELY(hn::AllFalse(df, high))) continue;
    for (uint64_t lanes = hn::BitsFromMask(df, high); lanes != 0;
         lanes &= lanes - 1) {
      const int32_t token = c + __builtin_ctzll(lanes);
      if (size == best.size()) {
        if (!is_better(token, best[0])) continue;
        std::pop_heap(best.begin(), best.begin() + size--, is_better);
      }
      best[size++] = token;
      std::push_heap(best.begin(), best.begin() + size, is_better);
    }
    if (size == best.size()) least = hn::Set(df, logits[best[0]]);
  }
  std::sort_heap(best.begin(), best.begin() + size, is_better);
  std::fill(best.begin() + size, best.end(), -1);
}

template <typename T>
Evidence LookAt(const T* values, Head head) {
  FrameLook look;
  for (int64_t c = head.begin; c < head.end; ++c) {
    if (!look.Add(ToFloat(values[c]))) return Evidence::kLogits;
  }
  return look.Shows();
}

template <typename T>
HWY_FLATTEN void ReadCells(const Problem& problem, const Readings& readings,
                           int64_t first, int64_t last, View<float> logits) {
  for (int64_t i = first; i < last; ++i) {
    const Cell<T> cell(problem, i);
    if (cell.values() == nullptr) {
      cell.Skip(readings);
      continue;
    }
    CopyTokenLogits(problem, cell, logits);
    const FrameOdds odds =
        ReadFrame(logits.data(), logits.size(), /*upcoming=*/logits.data());
    if (cell.wanted_tokens() > 0) {
      FindLikeliest(logits, {readings.Tokens(i), cell.wanted_tokens()});
    }
    const Findings found = cell.LookForProbabilities(
        [&](Head head) { return LookAt(cell.values(), head); });
    cell.Finish({odds.max, 1 + odds.odds}, found, readings);
  }
}

}  // namespace seqops::transducer::search::round::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::transducer::search {

namespace start {
namespace {

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  for (int64_t row = 0; row < problem.out.state.batch; ++row) {
    StartRow(OneThread(), problem, row);
  }
  ListCells(OneThread(), problem.out);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace start

namespace round {
namespace {

int WorkersForCells(const Problem& problem, int threads) {
  return WorkersFor(1.0 * problem.cells * problem.logits.classes, threads);
}

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : readings(problem, workspace),
        beams(problem, workspace),
        logits(workspace.Take<float>(
            WorkersForCells(problem, threads),
            WholeVectors<float>(problem.logits.classes))) {}

  Readings readings;
  BeamScratch beams;
  Matrix<float> logits;  // [workers][at least C]
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const Scratch scratch(problem, pool.size(), workspace);
  const Readings& readings = scratch.readings;
  const auto read = VisitFloatType(problem.logits.dtype, [](auto type) {
    return SEQOPS_DISPATCH(ReadCells<decltype(type)>);
  });
  ParallelForRanges(
      pool, WorkersForCells(problem, pool.size()), readings.count(),
      [&](int64_t first, int64_t last, int worker) {
        read(problem, readings, first, last, scratch.logits[worker]);
      });

  const auto advance = [&](int64_t first, int64_t last, int) {
    for (int64_t row = first; row < last; ++row) {
      if (problem.out.is_greedy()) {
        AdvanceGreedily(problem, readings, row);
      } else {
        BeamOfRow<OneThread>(problem, readings, scratch.beams, row).Advance();
      }
    }
  };
  const double slots = problem.in.slots_in_row;
  const int workers =
      WorkersFor(32 * problem.in.batch * slots * slots, pool.size());
  ParallelForRanges(pool, workers, problem.in.batch, advance);
  ListCells(OneThread(), problem.out);
  ListTokens(OneThread(), problem);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace round

namespace end {
namespace {

struct CpuScratch : Scratch {
  CpuScratch(const Problem& problem, int, Workspace& workspace)
      : Scratch(problem, workspace) {}
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool&) {
  const Scratch scratch(problem, workspace);
  for (int64_t row = 0; row < problem.in.batch; ++row) {
    EndRow(OneThread(), problem, scratch, row);
  }
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, CpuScratch, Run>(Definition()));

}  // namespace
}  // namespace end
}  // namespace seqops::transducer::search
#endif  // HWY_ONCE
