// Beam search: feeds each row's frames to a Beam, and writes what it kept.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/ctc/beam/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/host/row_queue.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/beam/cpu/prefixes.h"
#include "tf_ops/ops/ctc/beam/op.h"
#include "tf_ops/ops/ctc/common/cpu/log_sum.h"
#include "tf_ops/ops/ctc/common/cpu/workers.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::ctc::beam::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// log(e^a + e^b), where either may be -inf.
HWY_INLINE Doubles LogAdd(Doubles a, Doubles b) {
  const Doubles high = hn::Max(a, b);
  const Doubles gap = hn::Sub(hn::Min(a, b), high);
  // This is false for NaN, which the gap is if both are -inf.
  const auto near = hn::Gt(gap, hn::Set(dd, -700));
  const Doubles rest =
      hn::Log1p(dd, hn::Exp(dd, hn::IfThenElseZero(near, gap)));
  return hn::Add(high, hn::IfThenElseZero(near, rest));
}

// Lists the best tokens among those whose emission, logit - max, may be above
// `least`.
template <typename T>
HWY_INLINE void ListTokens(const T* frame, int64_t classes, int64_t blank,
                           float max, double least, Shortlist& list) {
  // The margin covers the rounding, so no token that matters is lost.
  const double floor = max + least - 1e-6 * (std::abs(max) + std::abs(least));
  list.Clear(floor < -FLT_MAX ? -INFINITY : std::min<double>(floor, max));
  for (int64_t first = 0; first < classes; first += kFloatLanes) {
    const Floats logits = first + kFloatLanes <= classes
                              ? LoadFloats(frame + first)
                              : LoadLastLogits(frame + first, classes - first);
    uint64_t above =
        hn::BitsFromMask(df, hn::Gt(logits, hn::Set(df, list.floor())));
    for (; above != 0; above &= above - 1) {
      const int32_t token = first + hwy::Num0BitsBelowLS1Bit_Nonzero64(above);
      if (token != blank) list.Add({ToFloat(frame[token]), token});
    }
  }
  list.Sort();
}

template <typename T>
HWY_INLINE void AdvanceBeam(const T* frame, int64_t classes, int64_t blank,
                            float max, Beam& beam) {
  const auto emission = [&](int64_t token) HWY_ATTR {
    return double{ToFloat(frame[token])} - max;
  };
  const Beam::Slots& slots = beam.slots();
  const Beam::Step& step = beam.Begin();
  for (int64_t i = 0; i < beam.size(); ++i) {
    step.last_emission[i] = emission(slots.last[i]);
  }
  const Doubles blank_emission = hn::Set(dd, emission(blank));
  for (int64_t i = 0; i < beam.size(); i += kDoubleLanes) {
    const Doubles in_blank =
        hn::Add(hn::Load(dd, slots.total.At(i, kDoubleLanes)), blank_emission);
    const Doubles in_token =
        hn::Add(LogAdd(hn::Load(dd, slots.in_token.At(i, kDoubleLanes)),
                       hn::Load(dd, step.inflow.At(i, kDoubleLanes))),
                hn::Load(dd, step.last_emission.At(i, kDoubleLanes)));
    hn::Store(in_blank, dd, step.in_blank.At(i, kDoubleLanes));
    hn::Store(in_token, dd, step.in_token.At(i, kDoubleLanes));
    hn::Store(LogAdd(in_blank, in_token), dd, step.total.At(i, kDoubleLanes));
  }
  ListTokens(frame, classes, blank, max, beam.Stay(), beam.shortlist());
  for (const auto [logit, token] : beam.shortlist()) {
    if (!beam.Extend(token, double{logit} - max)) break;
  }
  beam.Finish();
}

// Searches one row. Returns the cost that turns the beam's scores into
// log-probabilities.
template <typename T>
BestPathCost SearchRow(const Problem& problem, int64_t row, Beam& beam) {
  const Logits logits = problem.logits;
  const int64_t ahead = FramesToPrefetch<T>(logits.classes);
  BestPathCost cost;
  beam.Clear();
  for (int64_t t = 0, end = problem.frames.End(row); t < end; ++t) {
    if (IsInterrupted()) break;
    if (!problem.frames.Unmasked(row, t)) continue;
    const T* frame = logits.Frame<T>(row, t);
    const T* upcoming = logits.Frame<T>(row, std::min(t + ahead, end - 1));
    const auto [max, odds] = ReadFrame(frame, logits.classes, upcoming);
    cost.Add(odds);
    if (cost.finite()) {
      AdvanceBeam(frame, logits.classes, problem.blank, max, beam);
    }
  }
  return cost;
}

}  // namespace seqops::ctc::beam::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::ctc::beam {
namespace {

int Workers(const Problem& problem, int threads) {
  const Logits& logits = problem.logits;
  const double frame_cost = logits.classes + 256.0 * problem.beam_width;
  return WorkersFor(frame_cost * logits.batch * logits.time, threads);
}

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : rows(problem, problem.logits.batch, Workers(problem, threads),
             workspace) {}

  RowQueue<Beam> rows;
};

void WritePaths(const Problem& problem, int64_t row, const Beam& beam,
                const BestPathCost& cost) {
  const int64_t time = problem.logits.time;
  const bool nan = std::isnan(cost.value());
  for (int64_t path = 0; path < problem.top_paths; ++path) {
    const int64_t i = row * problem.top_paths + path;
    const bool found = cost.finite() && path < beam.size();
    int32_t* tokens = problem.tokens + i * time;
    const int32_t length = found ? beam.Spell(path, tokens) : 0;
    std::fill(tokens + length, tokens + time, -1);
    problem.lengths[i] = nan ? -1 : length;
    problem.log_probs[i] =
        cost.LogProbOf(found ? beam.slots().total[path] : -INFINITY);
  }
}

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const auto search = VisitFloatType(problem.logits.dtype, [](auto type) {
    return SEQOPS_DISPATCH(SearchRow<decltype(type)>);
  });
  Scratch scratch(problem, pool.size(), workspace);
  scratch.rows.Run(
      pool, [&](int64_t row) { return problem.frames.End(row); },
      [&](int64_t row, Beam& beam) {
        WritePaths(problem, row, beam, search(problem, row, beam));
      });
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::ctc::beam
#endif  // HWY_ONCE
