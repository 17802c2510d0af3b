// The vector types, their loads and stores from and to any float type, and the
// exponential. Compiled once for each instruction set.

#if defined(TF_OPS_SIMD_FLOATS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TF_OPS_SIMD_FLOATS_INL_H_
#undef TF_OPS_SIMD_FLOATS_INL_H_
#else
#define TF_OPS_SIMD_FLOATS_INL_H_
#endif

#include <cstdint>
#include <type_traits>

#include "hwy/highway.h"
#include "tf_ops/core/array.h"
#include "tf_ops/simd/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using DoubleTag = hn::ScalableTag<double>;
using Floats = hn::Vec<FloatTag>;
using Doubles = hn::Vec<DoubleTag>;

// Highway's tags, which select a vector's type: floats, doubles, int32, uint32
// and uint16.
inline constexpr FloatTag df;
inline constexpr DoubleTag dd;
inline constexpr hn::RebindToSigned<FloatTag> di;
inline constexpr hn::RebindToUnsigned<FloatTag> du;
inline constexpr hn::Rebind<uint16_t, FloatTag> du16;
// As many floats as there are doubles in a vector.
inline constexpr hn::Rebind<float, DoubleTag> df_as_dd;

inline constexpr int64_t kFloatLanes = hn::MaxLanes(df);
inline constexpr int64_t kDoubleLanes = hn::MaxLanes(dd);

using DoubleLanes = Lanes<kDoubleLanes>;

HWY_INLINE Doubles Load(const DoubleLanes& from) {
  return hn::Load(dd, from.at);
}

HWY_INLINE void Store(Doubles values, DoubleLanes& to) {
  hn::Store(values, dd, to.at);
}

// Covers [0, size) with calls of `visit(first, count)`, where `count` is a
// constant: kCount for as long as that fits, and then smaller ones. A loop
// whose rounds are long chains of instructions keeps the processor busier if it
// interleaves several rounds.
template <int kCount, typename Visit>
HWY_INLINE void ForEachGroup(int64_t size, Visit visit, int64_t first = 0) {
  for (; first + kCount <= size; first += kCount) {
    visit(first, std::integral_constant<int, kCount>());
  }
  if constexpr (kCount > 1) ForEachGroup<kCount / 2>(size, visit, first);
}

// The bits of float16 or bfloat16 values.
using NarrowBits = hn::Vec<decltype(du16)>;

// Widen converts narrow floats to float32, which is exact. Narrow converts
// back, and rounds to nearest even.

HWY_INLINE Floats Widen(BFloat16, NarrowBits bits) {
  return hn::BitCast(df, hn::ShiftLeft<16>(hn::PromoteTo(du, bits)));
}

HWY_INLINE NarrowBits Narrow(BFloat16, Floats values) {
  const auto bits = hn::BitCast(du, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
  const auto rounded = hn::Add(hn::Add(bits, odd), hn::Set(du, 0x7fff));
  const auto result = hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(values)),
                                     hn::Set(du, 0x7fc00000), rounded);
  return hn::TruncateTo(du16, hn::ShiftRight<16>(result));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

HWY_INLINE Floats Widen(Float16, NarrowBits bits) {
  const hn::Rebind<hwy::float16_t, FloatTag> df16;
  return hn::PromoteTo(df, hn::BitCast(df16, bits));
}

HWY_INLINE NarrowBits Narrow(Float16, Floats values) {
  const hn::Rebind<hwy::float16_t, FloatTag> df16;
  return hn::BitCast(du16, hn::DemoteTo(df16, values));
}

#else  // Highway's emulation turns infinity and NaN into finite numbers.

// The difference between the exponent biases of float32 and float16.
inline constexpr int32_t kRebias = (127 - 15) << 23;

HWY_INLINE Floats Widen(Float16, NarrowBits bits) {
  const auto promoted = hn::PromoteTo(di, bits);
  const auto magnitude = hn::And(promoted, hn::Set(di, 0x7fff));
  const auto rebias =
      hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, 0x7bff)),
                     hn::Set(di, 2 * kRebias), hn::Set(di, kRebias));
  const auto normal = hn::Add(hn::ShiftLeft<13>(magnitude), rebias);
  const Floats subnormal =
      hn::Mul(hn::ConvertTo(df, magnitude), hn::Set(df, 0x1p-24f));
  const auto result = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x400)),
                                     hn::BitCast(di, subnormal), normal);
  const auto sign = hn::ShiftLeft<16>(hn::Xor(promoted, magnitude));
  return hn::BitCast(df, hn::Or(result, sign));
}

HWY_INLINE NarrowBits Narrow(Float16, Floats values) {
  const Floats magnitude = hn::Min(hn::Abs(values), hn::Set(df, 65536.0f));
  const auto bits = hn::BitCast(du, magnitude);
  const auto odd = hn::And(hn::ShiftRight<13>(bits), hn::Set(du, 1));
  const auto normal = hn::ShiftRight<13>(
      hn::Sub(hn::Add(bits, odd), hn::Set(du, kRebias - 0xfff)));
  // The last bit of 0.5 is worth 2^-24, so the addition does the rounding.
  const Floats half = hn::Set(df, 0.5f);
  const auto subnormal =
      hn::Sub(hn::BitCast(du, hn::Add(magnitude, half)), hn::BitCast(du, half));
  auto result = hn::IfThenElse(
      hn::RebindMask(du, hn::Lt(magnitude, hn::Set(df, 0x1p-14f))), subnormal,
      normal);
  result = hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(values)),
                          hn::Set(du, 0x7e00), result);
  const auto sign = hn::And(hn::BitCast(du, values), hn::Set(du, 0x80000000u));
  return hn::TruncateTo(du16, hn::Or(result, hn::ShiftRight<16>(sign)));
}

#endif

// With a `count`, only that many elements are touched; other lanes load as 0.

HWY_INLINE Floats LoadFloats(const float* from) { return hn::LoadU(df, from); }

HWY_INLINE Floats LoadFloats(const float* from, int64_t count) {
  return hn::LoadN(df, from, count);
}

HWY_INLINE void StoreFloats(Floats values, float* to) {
  hn::StoreU(values, df, to);
}

HWY_INLINE void StoreFloats(Floats values, float* to, int64_t count) {
  hn::StoreN(values, df, to, count);
}

template <typename T>
HWY_INLINE Floats LoadFloats(const T* from) {
  return Widen(T{}, hn::LoadU(du16, &from->bits));
}

template <typename T>
HWY_INLINE Floats LoadFloats(const T* from, int64_t count) {
  return Widen(T{}, hn::LoadN(du16, &from->bits, count));
}

template <typename T>
HWY_INLINE void StoreFloats(Floats values, T* to) {
  hn::StoreU(Narrow(T{}, values), du16, &to->bits);
}

template <typename T>
HWY_INLINE void StoreFloats(Floats values, T* to, int64_t count) {
  hn::StoreN(Narrow(T{}, values), du16, &to->bits, count);
}

// e^x for x <= 0, as two factors, so that multiplying them can be fused with
// what comes next. For x down to -87 the product's relative error is under
// 3e-7, and at 0 it is exactly 1. From -88 down to -inf, `power_of_two` is 0.
// NaN may give anything.
struct Exponential {
  Floats mantissa;
  Floats power_of_two;
};

// Calls `step(i)` for each i below kCount, without a loop.
template <int kCount, typename Step>
HWY_INLINE void Unrolled(Step step) {
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) step(i);
}

// Takes several vectors through each step together. One alone keeps the
// processor waiting.
template <int kCount>
HWY_INLINE void ExpsOfNonPositive(const Floats (&values)[kCount],
                                  Exponential (&results)[kCount]) {
  // Adding this rounds, and leaves the biased exponent in the low bits.
  const Floats shifter = hn::Set(df, 0x1.8p23f + 127);
  Floats r[kCount], power[kCount];
  Unrolled<kCount>([&](int i) HWY_ATTR {
    r[i] = hn::Max(hn::Set(df, -88.0f), values[i]);
    power[i] = hn::MulAdd(r[i], hn::Set(df, 1.44269504f), shifter);
  });
  Unrolled<kCount>([&](int i) HWY_ATTR {
    results[i] = {
        hn::Set(df, 0.00829030946f),
        hn::BitCast(df, hn::ShiftLeft<23>(hn::BitCast(du, power[i])))};
    power[i] = hn::Sub(power[i], shifter);
  });
  // ln 2 in two parts, the first short enough for an exact product.
  constexpr float kLn2[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
  Unrolled<2 * kCount>([&](int n) HWY_ATTR {
    const int i = n % kCount;
    r[i] = hn::NegMulAdd(power[i], hn::Set(df, kLn2[n / kCount]), r[i]);
  });
  // Fitted to e^r on [-ln(2) / 2, ln(2) / 2] for the least relative error.
  constexpr float kSeries[] = {0.0418979637f, 0.166676357f, 0.499991506f,
                               0.999999702f, 1.0f};
  Unrolled<5 * kCount>([&](int n) HWY_ATTR {
    Floats& y = results[n % kCount].mantissa;
    y = hn::MulAdd(y, r[n % kCount], hn::Set(df, kSeries[n / kCount]));
  });
}

HWY_INLINE Exponential ExpOfNonPositive(Floats x) {
  Exponential result[1];
  ExpsOfNonPositive<1>({x}, result);
  return result[0];
}

}  // namespace seqops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TF_OPS_SIMD_FLOATS_INL_H_
