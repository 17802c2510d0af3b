// Adds an exponential to a softmax's sum, in as few instructions as possible.
// Where a small term matters on its own, use ExpOfNonPositive.
//
// Let y be x log2(e), and t the multiple of 1 / kSteps that is nearest to y.
// Then e^x is 2^t times 2^(y - t). The first factor needs a table of kSteps
// entries, which stays in registers. The second is a polynomial, and the more
// steps there are, the shorter it can be.
//
// With a table, two more instructions are saved. The table takes over the
// polynomial's highest coefficient. And the polynomial's variable is
// y - t + kOffset, where the offset is chosen so that the next coefficient is
// 0. Each polynomial is fitted for the least relative error.

#if defined(TF_OPS_SIMD_EXP_SUM_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TF_OPS_SIMD_EXP_SUM_INL_H_
#undef TF_OPS_SIMD_EXP_SUM_INL_H_
#else
#define TF_OPS_SIMD_EXP_SUM_INL_H_
#endif

#include <array>

#include "hwy/highway.h"
#include "tf_ops/simd/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::simd::HWY_NAMESPACE {
namespace exp_sum {

// Each instruction set defines Polynomial and Power, whose product is e^x.
// Power gets t in two forms: in the low bits of `rounded`, counted in steps,
// and as the number t - kOffset.

#if HWY_TARGET == HWY_AVX3

inline constexpr int kSteps = 32;
inline constexpr float kOffset = 1.4375f;
inline constexpr float kConstant = 2.08125f;

HWY_INLINE Floats Polynomial(Floats q) {
  return hn::MulAdd(q, q, hn::Set(df, kConstant));
}

inline constexpr auto kTable = [] {
  std::array<float, kSteps> table = {};
  double power = 1.0 / (kOffset * kOffset + kConstant);
  for (int i = 0; i < kSteps; ++i, power *= 1.0218971486541166) {  // 2^(1/32)
    // This makes up for the 1 or 2 that the offset takes from the floor of t.
    table[i] = power * (i < (kOffset - 1) * kSteps ? 4 : 2);
  }
  return table;
}();

HWY_INLINE Floats Power(Floats rounded, Floats less_offset) {
  const Floats entry = hn::TwoTablesLookupLanes(
      hn::LoadU(df, &kTable[0]), hn::LoadU(df, &kTable[kFloatLanes]),
      hn::Indices512<float>{hn::BitCast(di, rounded).raw});
  return hn::MulByFloorPow2(entry, less_offset);
}

#elif HWY_TARGET == HWY_AVX2

inline constexpr int kSteps = 8;
inline constexpr float kOffset = 1.5f;
inline constexpr float kLinear = 6.23242317f, kConstant = 6.00588194f;

HWY_INLINE Floats Polynomial(Floats q) {
  return hn::MulAdd(hn::MulAdd(q, q, hn::Set(df, kLinear)), q,
                    hn::Set(df, kConstant));
}

inline constexpr auto kTable = [] {
  std::array<float, kSteps> table = {};
  double power = 1.0 / ((kOffset * kOffset + kLinear) * kOffset + kConstant);
  for (int i = 0; i < kSteps; ++i, power *= 1.0905077326652577) {  // 2^(1/8)
    table[i] = power;
  }
  return table;
}();

HWY_INLINE Floats Power(Floats rounded, Floats) {
  // The shift moves t's whole part into the exponent. Its three other bits land
  // in the mantissa, so they are taken out of the table beforehand.
  const auto steps = hn::BitCast(di, rounded);
  const auto table = hn::Sub(hn::BitCast(di, hn::LoadU(df, &kTable[0])),
                             hn::ShiftLeft<20>(hn::Iota(di, 0)));
  const auto entry =
      hn::TableLookupLanes(table, hn::Indices256<int32_t>{steps.raw});
  return hn::BitCast(df, hn::Add(entry, hn::ShiftLeft<20>(steps)));
}

#else  // These cannot look up floats in one instruction.

inline constexpr int kSteps = 1;
inline constexpr float kOffset = 0;

HWY_INLINE Floats Polynomial(Floats q) {
  Floats y = hn::Set(df, 0.00132647273f);
  y = hn::MulAdd(y, q, hn::Set(df, 0.00967151299f));
  y = hn::MulAdd(y, q, hn::Set(df, 0.0555073358f));
  y = hn::MulAdd(y, q, hn::Set(df, 0.240222424f));
  y = hn::MulAdd(y, q, hn::Set(df, 0.693147004f));
  return hn::MulAdd(y, q, hn::Set(df, 1.0f));
}

HWY_INLINE Floats Power(Floats rounded, Floats) {
  return hn::BitCast(df, hn::Add(hn::BitCast(di, hn::Set(df, 1.0f)),
                                 hn::ShiftLeft<23>(hn::BitCast(di, rounded))));
}

#endif

// The larger of the two, or NaN if `x` is NaN.
HWY_INLINE Floats AtLeast(Floats limit, Floats x) {
#if HWY_ARCH_X86
  return hn::Max(limit, x);  // With a NaN, this gives its second operand.
#else
  return hn::IfThenElse(hn::Lt(x, limit), limit, x);
#endif
}

}  // namespace exp_sum

// Returns sum + e^x, for x up to 80. The term is exactly 1 at 0, and its
// relative error is under 4e-7 + 1e-7 |x|. An x under -80 counts as -80, which
// is lost in a sum that also holds a 1. NaN gives NaN.
HWY_INLINE Floats AddExp(Floats sum, Floats x) {
  using namespace exp_sum;
  x = AtLeast(hn::Set(df, -80.0f), x);
  // The last bit of this is worth one step, so adding it does the rounding.
  constexpr float kRounder = 0x1.8p23f / kSteps;
  const Floats log2e = hn::Set(df, 1.44269504f);
  const Floats rounded = hn::MulAdd(x, log2e, hn::Set(df, kRounder));
  const Floats less_offset = hn::Sub(rounded, hn::Set(df, kRounder + kOffset));
  return hn::MulAdd(Polynomial(hn::MulSub(x, log2e, less_offset)),
                    Power(rounded, less_offset), sum);
}

}  // namespace seqops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TF_OPS_SIMD_EXP_SUM_INL_H_
