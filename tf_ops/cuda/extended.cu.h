// The extended floats of simd/extended-inl.h, for a GPU. Scaling works on the
// high word of a double, in integers, because most GPUs are slow at float64.

#ifndef TF_OPS_CUDA_EXTENDED_CU_H_
#define TF_OPS_CUDA_EXTENDED_CU_H_

#include <cstdint>

#include "tf_ops/cuda/team.cu.h"

namespace seqops::cuda {

// Exponents go no lower, so that the sum of three fits their type. It stands
// for 0.
template <typename Exponent>
inline constexpr Exponent kLowest =
    -(Exponent{1} << (8 * sizeof(Exponent) - 3));
inline constexpr int kLowestExponent = kLowest<int>;

// mantissa * 2^exponent, with a mantissa of 1 or a few times that.
template <typename Exponent>
struct alignas(2 * sizeof(Exponent)) ExtendedWith {
  double mantissa;
  Exponent exponent;
};

using Extended = ExtendedWith<int>;

// A normalised Extended in 8 bytes: its mantissa keeps 32 bits after the point.
struct alignas(8) Compact {
  unsigned fraction;
  int exponent;
};

template <typename Exponent = int>
__device__ __forceinline__ ExtendedWith<Exponent> Impossible() {
  return {1, kLowest<Exponent>};
}

// Returns x * 2^power, which must lie within the range of a double.
__device__ __forceinline__ double Scale(double x, int power) {
  return __hiloint2double(__double2hiint(x) + power * (1 << 20),
                          __double2loint(x));
}

// The same value, with a mantissa in [1, 2).
template <typename Exponent = int>
__device__ __forceinline__ ExtendedWith<Exponent> Normalize(
    ExtendedWith<Exponent> a) {
  const int drift = (__double2hiint(a.mantissa) >> 20) - 1023;
  return {Scale(a.mantissa, -drift),
          Max(a.exponent + drift, kLowest<Exponent>)};
}

template <typename Exponent>
__device__ __forceinline__ ExtendedWith<Exponent> Sum(
    ExtendedWith<Exponent> a, ExtendedWith<Exponent> b) {
  const Exponent exponent = Max(a.exponent, b.exponent);
  // A term that is shifted this far no longer changes the other.
  constexpr Exponent kFar = -64;
  return {Scale(a.mantissa, Max(a.exponent - exponent, kFar)) +
              Scale(b.mantissa, Max(b.exponent - exponent, kFar)),
          exponent};
}

__device__ __forceinline__ Extended Product(Extended a, Extended b) {
  return Normalize({a.mantissa * b.mantissa, a.exponent + b.exponent});
}

__device__ __forceinline__ Compact ToCompact(Extended normalized) {
  const unsigned high = __double2hiint(normalized.mantissa);
  const unsigned low = __double2loint(normalized.mantissa);
  return {high << 12 | low >> 20, normalized.exponent};
}

__device__ __forceinline__ Extended ToExtended(Compact a) {
  return {__hiloint2double(0x3ff00000 | a.fraction >> 12, a.fraction << 20),
          a.exponent};
}

// Whether a weight is so small that it can count as 0. Sums of impossible
// weights creep up from the lowest exponent, but never get this far.
template <typename Exponent>
__device__ __forceinline__ bool IsImpossible(Exponent exponent) {
  return exponent < kLowest<Exponent> / 2;
}

// mantissa * 2^exponent, for a mantissa that is 0 or a normal double.
__device__ __forceinline__ Compact ToCompact(double mantissa, int exponent) {
  const unsigned high = __double2hiint(mantissa);
  const unsigned low = __double2loint(mantissa);
  return {high << 12 | low >> 20,
          high == 0 ? kLowestExponent : exponent - 1023 + int(high >> 20)};
}

__device__ __forceinline__ Extended Shuffle(Extended a, int source) {
  return {Shuffle(a.mantissa, source), Shuffle(a.exponent, source)};
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_EXTENDED_CU_H_
