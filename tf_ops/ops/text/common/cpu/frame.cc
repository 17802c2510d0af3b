#include "tf_ops/ops/text/common/cpu/frame.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <type_traits>

#include "tf_ops/core/workspace.h"
#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/text/common/cpu/frame.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::text::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

HWY_FLATTEN int64_t ListAbove(const float* values, int64_t classes, float floor,
                              int32_t* listed) {
  int64_t count = 0, c = 0;
  const auto list = [&](int64_t first, Floats x) HWY_ATTR {
    uint64_t above = hn::BitsFromMask(df, hn::Ge(x, hn::Set(df, floor)));
    for (; above != 0; above &= above - 1) {
      listed[count++] = first + hwy::Num0BitsBelowLS1Bit_Nonzero64(above);
    }
  };
  // Most blocks of a large frame have nothing to list.
  constexpr int64_t kBlock = 8 * kFloatLanes;
  for (; c + kBlock <= classes; c += kBlock) {
    Floats most = LoadFloats(values + c);
    for (int64_t i = kFloatLanes; i < kBlock; i += kFloatLanes) {
      most = hn::Max(most, LoadFloats(values + c + i));
    }
    if (hn::AllTrue(df, hn::Lt(most, hn::Set(df, floor)))) continue;
    for (int64_t i = c; i < c + kBlock; i += kFloatLanes) {
      list(i, LoadFloats(values + i));
    }
  }
  for (; c + kFloatLanes <= classes; c += kFloatLanes) {
    list(c, LoadFloats(values + c));
  }
  if (c < classes) list(c, LoadLastLogits(values + c, classes - c));
  return count;
}

template <typename T>
HWY_FLATTEN Frame::Summary Summarize(const void* frame, const void* upcoming,
                                     int64_t classes, float* copy) {
  const T* logits = static_cast<const T*>(frame);
  for (int64_t c = 0; !std::is_same_v<T, float> && c < classes;
       c += kFloatLanes) {
    hn::StoreU(c + kFloatLanes <= classes
                   ? LoadFloats(logits + c)
                   : LoadLastLogits(logits + c, classes - c),
               df, copy + c);
  }
  int32_t best = 0;
  const auto [max, odds] =
      ReadFrame(logits, classes, static_cast<const T*>(upcoming),
                [&](int64_t c, hn::Mask<FloatTag> is_max) HWY_ATTR {
                  const intptr_t lane = hn::FindFirstTrue(df, is_max);
                  if (lane >= 0) best = c + lane;
                });
  return {max, odds, best};
}

}  // namespace seqops::text::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::text {

Frame::Frame(const ctc::Logits& logits)
    : logits_(logits),
      read_(VisitFloatType(logits.dtype,
                           [](auto type) {
                             return SEQOPS_DISPATCH(Summarize<decltype(type)>);
                           })),
      list_(SEQOPS_DISPATCH(ListAbove)),
      copy_(logits.dtype == DType::kFloat32
                ? 0
                : WholeVectors<float>(logits.classes)),
      listed_(new int32_t[logits.classes]) {}

void Frame::Read(int64_t row, int64_t time, int64_t end) {
  const auto at = [&](int64_t t) {
    return static_cast<const char*>(logits_.data) +
           logits_.Offset(row, t) * SizeOf(logits_.dtype);
  };
  summary_ = read_(at(time), at(std::min(time + 1, end - 1)), logits_.classes,
                   copy_.data());
  values_ =
      copy_.empty() ? reinterpret_cast<const float*>(at(time)) : copy_.data();
}

View<const int32_t> Frame::Above(double least) {
  // Rounding to the nearest float cannot pass over a logit, which is one too.
  const float floor = std::clamp<double>(max() + least, -FLT_MAX, FLT_MAX);
  return {listed_.get(), list_(values_, logits_.classes, floor, listed_.get())};
}

}  // namespace seqops::text
#endif  // HWY_ONCE
