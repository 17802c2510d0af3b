// Exponentials that take no float64 instruction: the GPU's own, and two that
// are more accurate than a float32.

#ifndef TF_OPS_CUDA_EXP_CU_H_
#define TF_OPS_CUDA_EXP_CU_H_

#include <cmath>

#include "tf_ops/cuda/extended.cu.h"

namespace seqops::cuda {

// e^x in two instructions, where expf takes eight. The GPU's 2^x is within two
// units in the last place, and exact at 0. Rounding its argument adds a
// relative error of up to |x| * 8e-8, which matters little in a softmax, as
// such a term is small.
__device__ __forceinline__ float QuickExp(float x) {
  const float power = x * float{M_LOG2E};
#ifdef __CUDA_ARCH__
  // exp2f would take three more, to keep denormal results.
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(power));
  return result;
#else
  return exp2f(power);
#endif
}

// The value high + low, where `low` is what rounding `high` has lost.
struct FloatPair {
  __device__ __forceinline__ double AsDouble() const {
    return double{high} + low;
  }

  float high, low;
};

// Knuth's sum without error.
__device__ __forceinline__ FloatPair ExactSum(float a, float b) {
  const float sum = a + b, b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

inline constexpr float kLn2 = M_LN2, kRestOfLn2 = M_LN2 - kLn2;

// (e^r - 1 - r - r^2 / 2) / r^3, for an r within ln(2) / 2 of 0.
__device__ __forceinline__ float SeriesFromCube(float r) {
  float series = 1.0f / 40320;
#pragma unroll
  for (const float factorial : {5040.0f, 720.0f, 120.0f, 24.0f, 6.0f}) {
    series = fmaf(series, r, 1 / factorial);
  }
  return series;
}

// e^(logit - max), for a logit that is at most `max`. Its error is about 1e-9
// at most, and it is exactly 1 at the maximum. Anything below e^-80, and NaN,
// gives e^-80. It converts nothing to an integer, which is slow.
__device__ __forceinline__ FloatPair PairExp(float logit, float max) {
  constexpr float kLeast = -80;
  FloatPair x = ExactSum(logit, -max);
  if (!(x.high > kLeast)) x = {kLeast, 0};
  // Adding this rounds to an integer, and leaves it in the lowest bits with
  // the bias of a float's exponent.
  constexpr float kRounder = 0x1.8p23f + 127;
  const float rounded = fmaf(x.high, float{M_LOG2E}, kRounder);
  const float n = rounded - kRounder;
  const float scale = BitCast<float>(BitCast<unsigned>(rounded) << 23);
  const float r = fmaf(-n, kLn2, x.high);
  // The series' first three terms are added without error.
  const float square = r * r, linear = 1 + r;
  const float head = fmaf(square, 0.5f, linear);
  const float lost = fmaf(fmaf(r, r, -square), 0.5f, 1 - linear + r) +
                     fmaf(square, 0.5f, linear - head);
  const float tail = fmaf(r * square, SeriesFromCube(r), lost);
  const float high = head + tail;
  const float rest = fmaf(-n, kRestOfLn2, x.low);
  return {high * scale, fmaf(rest, high, head - high + tail) * scale};
}

// Takes the nearest multiple of ln 2 out of x, and adds its factor to `power`.
__device__ __forceinline__ FloatPair WithoutPowersOfTwo(FloatPair x,
                                                        int& power) {
  const float n = rintf(x.high * float{M_LOG2E});
  power += static_cast<int>(n);
  return ExactSum(fmaf(-n, kLn2, x.high), fmaf(-n, kRestOfLn2, x.low));
}

// e^x, for x from 0 down to about kLowestExponent * ln(2). For x down to -1e5,
// its relative error is under 2e-8. At 0 it is exactly 1.
__device__ __forceinline__ Compact CompactExp(FloatPair x) {
  // In float32, the first round finds the multiple only roughly if x is huge.
  int power = 0;
  const auto [r, rest] =
      WithoutPowersOfTwo(WithoutPowersOfTwo(x, power), power);
  // e^r is 1 + r + tail. Only the small tail is rounded to float32, and the
  // three are added as integers with 30 bits after the point.
  const float series = fmaf(SeriesFromCube(r), r, 0.5f);
  const float tail = fmaf(r * r, series, fmaf(r, rest, rest));
  const unsigned fixed = (1 << 30) + static_cast<int>(rintf(r * 0x1p30f)) +
                         static_cast<int>(rintf(tail * 0x1p30f));
  const int shift = __clz(fixed) + 1;
  return {fixed << shift, power + 2 - shift};
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_EXP_CU_H_
