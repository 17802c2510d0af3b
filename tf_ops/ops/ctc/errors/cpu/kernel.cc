// Each thread decodes a whole row, and then compares it with its label.

#include <algorithm>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/ctc/errors/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/host/row_queue.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/errors/op.h"
#include "tf_ops/ops/edit_distance/cpu/spelling_comparer.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::ctc::errors::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Returns the lowest class whose logit is `max`, and prefetches `upcoming`. It
// reads all of the frame, since the branch of an early exit would be
// mispredicted.
template <typename T>
HWY_INLINE int64_t BestClass(const T* logits, int64_t classes, float max,
                             const T* upcoming) {
  auto best = hn::Set(di, classes);
  const auto visit = [&](int64_t c, Floats x) HWY_ATTR {
    __builtin_prefetch(upcoming + c);
    const auto is_max = hn::RebindMask(di, hn::Eq(x, hn::Set(df, max)));
    best = hn::IfThenElse(is_max, hn::Min(best, hn::Iota(di, c)), best);
  };
  if (classes < kFloatLanes) visit(0, LoadLastLogits(logits, classes));
  for (int64_t c = 0; classes >= kFloatLanes && c < classes; c += kFloatLanes) {
    const int64_t first = std::min(c, classes - kFloatLanes);
    visit(first, LoadFloats(logits + first));
  }
  return hn::ReduceMin(di, best);
}

// Writes a row's greedy decoding. Returns its length, or -1 for a NaN row.
template <typename T>
HWY_FLATTEN int64_t Decode(const Problem& problem, int64_t row,
                           View<int64_t> tokens) {
  const Logits logits = problem.logits;
  const int64_t end = problem.frames.End(row);
  const int64_t ahead = FramesToPrefetch<T>(logits.classes);
  int64_t length = 0, previous = problem.blank;
  bool has_path = true;
  for (int64_t t = 0; t < end; ++t) {
    if (!problem.frames.Unmasked(row, t)) continue;
    const T* frame = logits.Frame<T>(row, t);
    const float max = FrameMax(frame, logits.classes);
    if (std::isnan(max)) return -1;
    has_path &= max > -INFINITY;
    const T* upcoming = logits.Frame<T>(row, std::min(t + ahead, end - 1));
    const int64_t token = BestClass(frame, logits.classes, max, upcoming);
    tokens[length] = token;
    length += (token != previous) & (token != problem.blank);
    previous = token;
  }
  return has_path ? length : 0;
}

}  // namespace seqops::ctc::errors::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::ctc::errors {
namespace {

using edit_distance::Comparer;

struct RowScratch : edit_distance::SpellingComparer {
  RowScratch(const Problem& problem, Workspace& workspace)
      : SpellingComparer(problem.spellings, problem.logits.time,
                         problem.labels.width, workspace) {}
};

double Cost(const Problem& problem, int64_t frames) {
  return 1.0 * frames * problem.logits.classes / 2 +
         Comparer::Cost(frames, problem.labels.width);
}

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : queue(problem, problem.logits.batch,
              WorkersFor(
                  problem.logits.batch * Cost(problem, problem.logits.time),
                  threads),
              workspace) {}

  RowQueue<RowScratch> queue;
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const auto decode = VisitFloatType(problem.logits.dtype, [](auto type) {
    return SEQOPS_DISPATCH(Decode<decltype(type)>);
  });
  const auto cost = [&](int64_t row) {
    return Cost(problem, problem.frames.End(row));
  };
  const auto count = [&](int64_t row, RowScratch& comparer) {
    const LabelRange label = problem.labels.Find(row);
    for (int64_t j = 0; j < label.size; ++j) {
      comparer.reference[j] = problem.labels[label.begin + j];
    }
    const int64_t length = decode(problem, row, comparer.hypothesis);
    const auto [distance, units] = comparer.Compare(
        std::max<int64_t>(length, 0), label.size, problem.separator);
    problem.distances[row] = length < 0 ? -1 : distance;
    problem.reference_units[row] = units;
  };
  Scratch(problem, pool.size(), workspace).queue.Run(pool, cost, count);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::ctc::errors
#endif  // HWY_ONCE
