// The one pass over a beam's logits. It sums their softmax, and notes the
// maximum of each block.

#if defined(TF_OPS_OPS_BEAM_STEP_CPU_NORMALIZE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef TF_OPS_OPS_BEAM_STEP_CPU_NORMALIZE_INL_H_
#undef TF_OPS_OPS_BEAM_STEP_CPU_NORMALIZE_INL_H_
#else
#define TF_OPS_OPS_BEAM_STEP_CPU_NORMALIZE_INL_H_
#endif

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "hwy/highway.h"
#include "tf_ops/ops/beam_step/cpu/shortlist.h"
#include "tf_ops/simd/exp_sum-inl.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::beam_step::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

struct BlockSum {
  float max;
  // Of exp(logit - shift). It is NaN if a logit is, and then `max` may be
  // wrong.
  float sum;
};

// Meanwhile this prefetches `count` logits at `upcoming`.
template <typename T>
HWY_INLINE BlockSum SumBlock(const T* logits, int64_t count, float shift,
                             const T* upcoming) {
  constexpr int64_t kSums = kBlockSize / (kFloatSumTerms * kFloatLanes);
  Floats max = hn::Set(df, -INFINITY), sums[kSums];
  std::fill_n(sums, kSums, hn::Zero(df));
  const auto add = [&](Floats& sum, Floats x) HWY_ATTR {
    max = hn::Max(max, x);
    sum = AddExp(sum, hn::Sub(x, hn::Set(df, shift)));
  };
  int64_t c = 0;
  for (; c + kSums * kFloatLanes <= count; c += kSums * kFloatLanes) {
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kSums; ++i) {
      const int64_t lane = i * kFloatLanes;
      if (lane * sizeof(T) % 64 == 0) __builtin_prefetch(upcoming + c + lane);
      add(sums[i], LoadFloats(logits + c + lane));
    }
  }
  Floats sum = hn::Zero(df);
  for (; c < count; c += kFloatLanes) {
    add(sum, LoadLastLogits(logits + c, std::min(kFloatLanes, count - c)));
  }
  HWY_UNROLL(8)
  for (const Floats part : sums) sum = hn::Add(sum, part);
  return {hn::ReduceMax(df, max), hn::ReduceSum(df, sum)};
}

// Sets each of `blocks` to the best pick that the block could hold: its maximum
// with its first token.
//
// The exponentials need not wait for the beam's maximum, since any logit near
// it does as a shift. That is the first block's maximum, until a block exceeds
// it by too much. Such a block is summed again, with its own maximum as the
// shift.
template <typename T>
HWY_INLINE Normalizer Normalize(const T* logits, int64_t size,
                                View<Pick> blocks) {
  // The further the shift is below a logit, the coarser their difference
  // rounds.
  constexpr float kLeeway = 4;
  float max = FrameMax(logits, std::min(kBlockSize, size));
  float shift = std::max(max, -FLT_MAX);
  double sum = 0;
  for (int64_t i = 0; i < blocks.size();) {
    const int64_t first = i * kBlockSize;
    const int64_t count = std::min(kBlockSize, size - first);
    const T* upcoming = logits + std::min(first + kBlockSize, size - count);
    const BlockSum block = SumBlock(logits + first, count, shift, upcoming);
    if (HWY_UNLIKELY(block.max - shift > kLeeway)) {
      sum *= std::exp(double{shift} - block.max);
      shift = block.max;
      continue;
    }
    sum += block.sum;
    max = std::max(max, block.max);
    blocks[i++] = {block.max, static_cast<int32_t>(first)};
  }
  // A logit of +inf has become the shift, and so has also left a NaN.
  if (std::isnan(sum)) return {NAN, 0};
  return {max, static_cast<float>(std::log(sum) + (double{shift} - max))};
}

}  // namespace seqops::beam_step::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TF_OPS_OPS_BEAM_STEP_CPU_NORMALIZE_INL_H_
