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

HWY_FLATTEN int64_t ListFrom(const float* values, int64_t classes, float floor,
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
Frame::Summary Summarize(const T* logits, const T* upcoming, int64_t classes,
                         float* copy) {
  for (int64_t c = 0; !std::is_same_v<T, float> && c < classes;
       c += kFloatLanes) {
    hn::StoreU(c + kFloatLanes <= classes
                   ? LoadFloats(logits + c)
                   : LoadLastLogits(logits + c, classes - c),
               df, copy + c);
  }
  int32_t best = 0;
  const auto [max, odds] = ReadFrame(
      logits, classes, upcoming,
      [&](int64_t c, hn::Mask<FloatTag> is_max) HWY_ATTR {
        // A branch could not be predicted.
        const uint64_t bits = hn::BitsFromMask(df, is_max);
        const int32_t here =
            c + hwy::Num0BitsBelowLS1Bit_Nonzero64(bits | 1 << kFloatLanes);
        best += (here - best) & -int32_t{bits != 0};
      });
  return {max, odds, best};
}

// Meanwhile it prefetches later frames, as far as they are before `end`.
template <typename T>
HWY_FLATTEN void SummarizeAll(const ctc::Logits& logits, int64_t row,
                              int64_t first, int64_t end,
                              View<Frame::Summary> summaries, float* copy) {
  const int64_t ahead = FramesToPrefetch<T>(logits.classes);
  for (int64_t i = 0; i < summaries.size(); ++i) {
    const int64_t upcoming = std::min(first + i + ahead, end - 1);
    summaries[i] =
        Summarize(logits.Frame<T>(row, first + i),
                  logits.Frame<T>(row, upcoming), logits.classes, copy);
    if (copy) copy += WholeVectors<float>(logits.classes);
  }
}

}  // namespace seqops::text::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::text {
namespace {

int64_t FramesIn(int64_t block, const ctc::Logits& logits) {
  // A long frame keeps the processor busy by itself, and fills its cache.
  constexpr int64_t kLongFrame = 256;
  if (logits.classes > kLongFrame) return 1;
  return std::min(
      block / WholeVectors<float>(std::max<int64_t>(logits.classes, 1)),
      logits.time);
}

}  // namespace

Frame::Frame(const ctc::Logits& logits, int64_t block)
    : logits_(logits),
      read_(VisitFloatType(logits.dtype,
                           [](auto type) {
                             return SEQOPS_DISPATCH(
                                 SummarizeAll<decltype(type)>);
                           })),
      list_(SEQOPS_DISPATCH(ListFrom)),
      block_size_(FramesIn(block, logits)),
      stride_(logits.Offset(0, 1)),
      summaries_(new Summary[block_size_]),
      listed_(new int32_t[logits.classes]) {
  if (logits.dtype == DType::kFloat32) return;
  stride_ = WholeVectors<float>(logits.classes);
  copy_.reset(new float[block_size_ * stride_]);
}

void Frame::ReadBlock(int64_t row, int64_t first, int64_t end) {
  row_ = row;
  first_ = first;
  last_ = std::min(first + block_size_, end);
  read_(logits_, row, first, end, {summaries_.get(), last_ - first},
        copy_.get());
  block_ = copy_ ? copy_.get() : logits_.Frame<float>(row, first);
}

View<const int32_t> Frame::ListAbove(double least) {
  // Rounding to the nearest float cannot pass over a logit, which is one too.
  const float floor = std::clamp<double>(max() + least, -FLT_MAX, FLT_MAX);
  return {listed_.get(), list_(values_, logits_.classes, floor, listed_.get())};
}

}  // namespace seqops::text
#endif  // HWY_ONCE
