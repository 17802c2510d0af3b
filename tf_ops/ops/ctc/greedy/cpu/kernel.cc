// Greedy decoding: the best class of every frame, then what each row spells.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/ctc/greedy/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/common/cpu/log_sum.h"
#include "tf_ops/ops/ctc/common/cpu/workers.h"
#include "tf_ops/ops/ctc/greedy/op.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::ctc::greedy::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// For each used frame in [begin, end), writes its best class to the output
// `tokens`, and the odds that ReadFrame gives to `odds`.
template <typename T>
HWY_FLATTEN void FindBestClasses(const Problem& problem, int64_t row,
                                 int64_t begin, int64_t end, View<float> odds) {
  const Logits logits = problem.logits;
  const int64_t ahead = FramesToPrefetch<T>(logits.classes);
  for (int64_t t = begin; t < end; ++t) {
    if (!problem.frames.Used(row, t)) continue;
    const int64_t i = row * logits.time + t;
    auto best = hn::Set(du, std::numeric_limits<uint32_t>::max());
    const auto keep_lowest = [&](int64_t c,
                                 hn::Mask<FloatTag> is_max) HWY_ATTR {
      const auto classes = hn::Add(hn::Iota(du, 0), hn::Set(du, c));
      best = hn::IfThenElse(hn::RebindMask(du, is_max), hn::Min(best, classes),
                            best);
    };
    const T* upcoming = logits.Frame<T>(row, std::min(t + ahead, end - 1));
    odds[i] = ReadFrame(logits.Frame<T>(row, t), logits.classes, upcoming,
                        keep_lowest)
                  .odds;
    problem.tokens[i] = hn::ReduceMin(du, best);
  }
}

}  // namespace seqops::ctc::greedy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::ctc::greedy {
namespace {

struct Scratch {
  Scratch(const Problem& problem, int /*threads*/, Workspace& workspace)
      : odds(
            workspace.Take<float>(problem.logits.batch * problem.logits.time)) {
  }

  const View<float> odds;  // [B * T]
};

// Calls `visit(row, begin, end)` for runs of frames that cover the logits,
// roughly in the order of memory.
template <typename Visit>
void ForEachRunOfFrames(const Logits& logits, ThreadPool& pool, Visit visit) {
  const int64_t run = std::clamp<int64_t>(32768 / (logits.classes + 1), 4, 32);
  const int64_t runs = CeilDiv(logits.time, run);
  ParallelForRanges(
      pool, WorkersForPass(logits, pool.size()), logits.batch * runs,
      [&](int64_t first, int64_t last, int) {
        for (int64_t i = first; i < last; ++i) {
          const int64_t row = logits.time_major ? i % logits.batch : i / runs;
          const int64_t begin =
              run * (logits.time_major ? i / logits.batch : i % runs);
          visit(row, begin, std::min(begin + run, logits.time));
        }
      });
}

// Merges repeats and drops blanks, in place.
void SpellRow(const Problem& problem, int64_t row, View<float> odds) {
  const int64_t time = problem.logits.time;
  int32_t* tokens = problem.tokens + row * time;
  int64_t length = 0;
  int64_t previous = problem.blank;
  BestPathCost cost;
  for (int64_t t = 0, end = problem.frames.End(row); t < end; ++t) {
    if (!problem.frames.Unmasked(row, t)) continue;
    cost.Add(odds[row * time + t]);
    const int32_t token = tokens[t];
    tokens[length] = token;
    length += (token != previous) & (token != problem.blank);
    previous = token;
  }
  if (!cost.finite()) length = 0;
  std::fill(tokens + length, tokens + time, -1);
  problem.lengths[row] = std::isnan(cost.value()) ? -1 : length;
  problem.log_probs[row] = cost.LogProbOf(0);
}

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const Logits& logits = problem.logits;
  const View<float> odds = Scratch(problem, pool.size(), workspace).odds;
  const auto find = VisitFloatType(logits.dtype, [](auto type) {
    return SEQOPS_DISPATCH(FindBestClasses<decltype(type)>);
  });
  ForEachRunOfFrames(logits, pool,
                     [&](int64_t row, int64_t begin, int64_t end) {
                       find(problem, row, begin, end, odds);
                     });
  const int workers = WorkersFor(8.0 * logits.batch * logits.time, pool.size());
  ParallelForRanges(pool, workers, logits.batch,
                    [&](int64_t first, int64_t last, int) {
                      for (int64_t row = first; row < last; ++row) {
                        SpellRow(problem, row, odds);
                      }
                    });
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::ctc::greedy
#endif  // HWY_ONCE
