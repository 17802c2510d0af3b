// The simple loss's three steps on the CPU.

#include <algorithm>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/transducer/simple/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/common/cpu/workers.h"
#include "tf_ops/ops/transducer/grid/cpu/kernel.h"
#include "tf_ops/ops/transducer/simple/formulas.h"
#include "tf_ops/simd/extended-inl.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::transducer::simple::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Writes exp(logit - max) for each class, if they have a softmax.
template <typename T>
HWY_FLATTEN Softmax Exponentiate(const T* logits, int64_t classes,
                                 double* exps) {
  const float max = FrameMax(logits, classes);
  if (!std::isfinite(max)) return {max, 0};
  const Doubles least = hn::Set(dd, kLeastPlainLog);
  Doubles sum = hn::Zero(dd);
  const auto add = [&](Doubles x, int64_t c) HWY_ATTR {
    x = hn::Sub(x, hn::Set(dd, max));
    const Doubles y =
        hn::IfThenElseZero(hn::Gt(x, least), PlainExp(hn::Max(x, least)));
    sum = hn::Add(sum, y);
    if (c + kDoubleLanes <= classes) {
      hn::StoreU(y, dd, exps + c);
    } else if (c < classes) {
      hn::StoreN(y, dd, exps + c, classes - c);
    }
  };
  for (int64_t c = 0; c < classes; c += kFloatLanes) {
    const Floats x = c + kFloatLanes <= classes
                         ? LoadFloats(logits + c)
                         : LoadLastLogits(logits + c, classes - c);
    add(hn::PromoteLowerTo(dd, x), c);
    add(hn::PromoteUpperTo(dd, x), c + kDoubleLanes);
  }
  return {max, hn::ReduceSum(dd, sum)};
}

}  // namespace seqops::transducer::simple::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::transducer::simple {
namespace {

// Calls `task(type, i)` for each i below `count`, with a value of the logits'
// type. `cost` is that of one call, in the unit of WorkersFor.
template <typename Task>
void ForEach(ThreadPool& pool, int64_t count, double cost, DType dtype,
             Task task) {
  ParallelForRanges(pool, WorkersFor(cost * count, pool.size()), count,
                    [&](int64_t first, int64_t last, int) {
                      VisitFloatType(dtype, [&](auto type) {
                        for (int64_t i = first; i < last; ++i) task(type, i);
                      });
                    });
}

void PrepareSide(const sides::Side& side, bool look, ThreadPool& pool) {
  const Logits& logits = side.logits;
  const bool are_probabilities = look && AreProbabilities(side.used_steps());
  ForEach(pool, side.steps.cells(), 4.0 * logits.width() + kCostOfCell,
          logits.dtype, [&](auto type, int64_t step) {
            using T = decltype(type);
            double* const exps = side.exps + step * logits.width();
            std::fill_n(exps, logits.width(), 0.0);
            side.normalizers[step] = {};
            if (!side.Uses(step)) return;
            const Softmax softmax = SEQOPS_DISPATCH(Exponentiate<T>)(
                logits.Cell<T>(step), logits.classes, exps);
            side.Normalize<T>(step, softmax, are_probabilities);
          });
}

Status Prepare(const sides::Problem& problem, Workspace&, ThreadPool& pool) {
  grid::Compute(problem.rows);
  PrepareSide(problem.encoder, problem.mark_probabilities, pool);
  PrepareSide(problem.predictor, problem.mark_probabilities, pool);
  return {};
}

Status Score(const score::Problem& problem, Workspace&, ThreadPool& pool) {
  const int64_t time = problem.grid.time.bound;
  const int64_t positions = problem.grid.positions.bound;
  ForEach(pool, problem.grid.batch * time, kCostOfCell * positions,
          problem.encoder.dtype, [&](auto type, int64_t frame) {
            const int64_t row = frame / time;
            for (int64_t u = 0; u < positions; ++u)
              ScoreCell<decltype(type)>(problem, row, frame, u);
          });
  return {};
}

Status Differentiate(const grad::Problem& problem, Workspace&,
                     ThreadPool& pool) {
  const double cost =
      6.0 * problem.encoder.width() + 8.0 * problem.grid.positions.bound;
  ForEach(pool, problem.steps(), cost, problem.encoder.dtype,
          [&](auto type, int64_t step) {
            StepGradient<decltype(type), Alone>(problem, step).Write();
          });
  return {};
}

SEQOPS_REGISTER(
    MakeCpuKernel<sides::Problem, NoScratch, Prepare>(sides::Definition()));
SEQOPS_REGISTER(
    MakeCpuKernel<score::Problem, NoScratch, Score>(score::Definition()));
SEQOPS_REGISTER(
    MakeCpuKernel<grad::Problem, NoScratch, Differentiate>(grad::Definition()));

}  // namespace
}  // namespace seqops::transducer::simple
#endif  // HWY_ONCE
