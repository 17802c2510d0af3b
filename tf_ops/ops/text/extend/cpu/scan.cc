#include "tf_ops/ops/text/extend/cpu/scan.h"

#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/text/extend/cpu/scan.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::text::extend::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

int64_t FirstAtLeast(View<const float> values, int64_t c, float least) {
  for (; c + kFloatLanes <= values.size(); c += kFloatLanes) {
    const auto high =
        hn::Ge(LoadFloats(values.At(c, kFloatLanes)), hn::Set(df, least));
    if (!hn::AllFalse(df, high)) return c + hn::FindKnownFirstTrue(df, high);
  }
  while (c < values.size() && !(values[c] >= least)) ++c;
  return c;
}

int64_t FirstLargest(View<const float> values) {
  const float max = FrameMax(values.data(), values.size());
  return std::isnan(max) ? 0 : FirstAtLeast(values, 0, max);
}

}  // namespace seqops::text::extend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::text::extend {

int32_t FindLargest(View<const float> values) {
  return SEQOPS_DISPATCH(FirstLargest)(values);
}

int32_t FindAtLeast(View<const float> values, int32_t first, double least) {
  // The least float that is not below it.
  const float near = least;
  const float bound = near < least ? std::nextafter(near, INFINITY) : near;
  return SEQOPS_DISPATCH(FirstAtLeast)(values, first, bound);
}

}  // namespace seqops::text::extend
#endif  // HWY_ONCE
