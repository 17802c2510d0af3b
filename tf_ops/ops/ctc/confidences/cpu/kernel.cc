#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/ctc/confidences/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/common/cpu/workers.h"
#include "tf_ops/ops/ctc/confidences/op.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::ctc::confidences::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

template <typename T>
HWY_FLATTEN float Probability(const T* frame, int64_t classes, int64_t c) {
  const FrameOdds all = ReadFrame(frame, classes, frame);
  return std::exp(double{ToFloat(frame[c])} - all.max) / (1 + all.odds);
}

}  // namespace seqops::ctc::confidences::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::ctc::confidences {
namespace {

Status Run(const Problem& problem, Workspace&, ThreadPool& pool) {
  VisitFloatType(problem.logits.dtype, [&](auto type) {
    using T = decltype(type);
    const auto of_frame = SEQOPS_DISPATCH(Probability<T>);
    const auto probability = [&](const T* frame, int64_t c) {
      return of_frame(frame, problem.logits.classes, c);
    };
    ParallelForRanges(pool, WorkersForPass(problem.logits, pool.size()),
                      problem.labels(), [&](int64_t first, int64_t last, int) {
                        for (int64_t label = first; label < last; ++label) {
                          problem.confidences[label] =
                              problem.Highest<T>(label, probability);
                        }
                      });
  });
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::ctc::confidences
#endif  // HWY_ONCE
