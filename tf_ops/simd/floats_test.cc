#include <cmath>
#include <numeric>
#include <vector>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/simd/floats_test.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/simd/exp_sum-inl.h"
#include "tf_ops/simd/floats-inl.h"
#include "tf_ops/testing/run_op.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::simd::HWY_NAMESPACE {

template <typename From, typename To>
void Convert(const From* from, To* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kFloatLanes) {
    StoreFloats(LoadFloats(from + i, count - i), to + i, count - i);
  }
}

template <typename T>
void WidenAll(const T* from, float* to, int64_t count) {
  Convert(from, to, count);
}

template <typename T>
void NarrowAll(const float* from, T* to, int64_t count) {
  Convert(from, to, count);
}

float Exp(float x) {
  const Exponential y = ExpOfNonPositive(hn::Set(df, x));
  return hn::GetLane(hn::Mul(y.mantissa, y.power_of_two));
}

float SumWithExp(float sum, float x) {
  return hn::GetLane(AddExp(hn::Set(df, sum), hn::Set(df, x)));
}

int64_t Target() { return HWY_TARGET; }

}  // namespace seqops::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::simd {
namespace {

using testing::AllClose;
using testing::Tensor;

SEQOPS_TEST_ON(FloatsTest, SEQOPS_SIMD);

Tensor AllPatterns(DType dtype) {
  const Tensor patterns(dtype, {65536});
  uint16_t* bits = patterns.array().As<uint16_t>();
  std::iota(bits, bits + 65536, 0);
  return patterns;
}

TEST_P(FloatsTest, DispatchesToTheActiveInstructionSet) {
  constexpr int64_t kTargets[] = {HWY_STATIC_TARGET, HWY_SSE4, HWY_AVX2,
                                  HWY_AVX3};
  EXPECT_EQ(SEQOPS_DISPATCH(Target)(),
            kTargets[static_cast<int>(ActiveInstructionSet())]);
}

TEST_P(FloatsTest, WidensEveryPatternExactly) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const Tensor narrow = AllPatterns(dtype), wide(DType::kFloat32, {65536});
    std::vector<double> scalars;
    VisitFloatType(dtype, [&](auto type) {
      using T = decltype(type);
      const T* from = narrow.array().As<T>();
      SEQOPS_DISPATCH(WidenAll<T>)(from, wide.array().As<float>(), 65536);
      for (int i = 0; i < 65536; ++i) scalars.push_back(ToFloat(from[i]));
    });
    EXPECT_TRUE(AllClose(wide.values(), narrow.values(), 0, 0));
    EXPECT_TRUE(AllClose(scalars, narrow.values(), 0, 0));
  }
}

TEST_P(FloatsTest, NarrowsToNearestEvenAroundEveryPattern) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    std::vector<double> values = {65519.99, 65520, 1e30, -3.4e38, 1e-30};
    const std::vector<double> exact = AllPatterns(dtype).values();
    for (int i = 0; i + 1 < 65536; ++i) {
      const float tie = (exact[i] + exact[i + 1]) / 2;
      values.insert(values.end(), {exact[i], tie, std::nextafter(tie, 0.0f),
                                   std::nextafter(tie, 2 * tie)});
    }
    const int64_t count = values.size();
    const Tensor wide(DType::kFloat32, {count}, values), narrow(dtype, {count});
    VisitFloatType(dtype, [&](auto type) {
      using T = decltype(type);
      const auto convert = SEQOPS_DISPATCH(NarrowAll<T>);
      convert(wide.array().As<float>(), narrow.array().As<T>(), count);
    });
    const Tensor expected(dtype, {count}, wide.values());
    EXPECT_TRUE(AllClose(narrow.values(), expected.values(), 0, 0));
  }
}

TEST_P(FloatsTest, ExpKeepsItsBound) {
  const auto exp = SEQOPS_DISPATCH(Exp);
  for (float x = -87; x < -1e-9f; x *= 0.9999f) {
    ASSERT_NEAR(exp(x) / std::exp(double{x}), 1, 3e-7) << x;
  }
  EXPECT_EQ(exp(0), 1);
  for (const float x : {-88.0f, -200.0f, -1e30f, -INFINITY}) {
    EXPECT_EQ(exp(x), 0) << x;
  }
}

TEST_P(FloatsTest, AddExpKeepsItsBound) {
  const auto add = SEQOPS_DISPATCH(SumWithExp);
  for (float size = 80; size > 1e-9f; size *= 0.9999f) {
    for (const float x : {-size, size}) {
      ASSERT_NEAR(add(0, x) / std::exp(double{x}), 1, 4e-7 + 1e-7 * size) << x;
    }
  }
  EXPECT_EQ(add(0, 0), 1);
  for (const float x : {-80.1f, -200.0f, -1e30f, -INFINITY}) {
    EXPECT_EQ(add(0, x), add(0, -80)) << x;
    EXPECT_EQ(add(1, x), 1) << x;
  }
  for (const float x : {NAN, -NAN}) EXPECT_TRUE(std::isnan(add(1, x)));
}

}  // namespace
}  // namespace seqops::simd
#endif  // HWY_ONCE
