#include "tf_ops/ops/masked_mean/op.h"

#include <cmath>
#include <random>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::masked_mean {
namespace {

using testing::AllClose;
using testing::RunOp;
using testing::Tensor;
using Values = std::vector<double>;

SEQOPS_TEST_ON(MaskedMeanTest, SEQOPS_SIMD, SEQOPS_GPU);

// Over axis 2 of [batch, outer, steps, groups, features].
void Check(const Shape& shape, bool mask_for_each_slice, DType dtype,
           DType mask_dtype) {
  SCOPED_TRACE(ToString(shape));
  const int64_t batch = shape[0], outer = shape[1], steps = shape[2],
                groups = shape[3], features = shape[4];
  std::mt19937 random(steps * 977 + features);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const bool weighted = mask_dtype >= DType::kFloat16;
  const Shape mask_shape = mask_for_each_slice
                               ? Shape{batch, outer, steps, groups}
                               : Shape{batch, steps};
  Values mask(batch * steps * (mask_for_each_slice ? outer * groups : 1));
  for (double& entry : mask)
    entry = random() % (mask_dtype == DType::kBool ? 2 : 4);

  Values means(batch * outer * groups * features, 0.0), grad_mean;
  Values inputs(means.size() * steps), grad_inputs(inputs.size());
  for (size_t m = 0; m < means.size(); ++m) {
    const int64_t lead = m / (groups * features),
                  inner = m % (groups * features);
    const auto index = [&](int64_t s) {
      return (lead * steps + s) * groups * features + inner;
    };
    const auto weight = [&](int64_t s) {
      const double entry = mask[mask_for_each_slice ? index(s) / features
                                                    : lead / outer * steps + s];
      return weighted ? entry : entry != 0;
    };
    double total = 0;
    for (int64_t s = 0; s < steps; ++s) total += weight(s);
    grad_mean.push_back(testing::RoundTo(dtype, uniform(random)));
    for (int64_t s = 0; s < steps; ++s) {
      inputs[index(s)] = NAN;
      if (weight(s) == 0) continue;
      inputs[index(s)] = testing::RoundTo(dtype, uniform(random));
      means[m] += inputs[index(s)] * weight(s) / total;
      grad_inputs[index(s)] = grad_mean[m] * weight(s) / total;
    }
  }

  const Tensor mask_tensor(mask_dtype, mask_shape, mask);
  const double rounding = testing::RoundingError(dtype);
  const auto forward = RunOp(
      Definition(),
      {{kInputs, {dtype, shape, inputs}}, {kMask, mask_tensor}, {kAxis, 2}});
  ASSERT_EQ(forward.error, "");
  EXPECT_TRUE(AllClose(forward[kMean].values(), means, rounding, 2e-7));
  const auto backward =
      RunOp(GradDefinition(),
            {{kGradMean, {dtype, {batch, outer, groups, features}, grad_mean}},
             {kMask, mask_tensor},
             {kAxis, -3}});
  ASSERT_EQ(backward.error, "");
  EXPECT_TRUE(AllClose(backward[kGradInputs].values(), grad_inputs,
                       rounding + 2e-7,
                       dtype == DType::kFloat16 ? 0x1p-24 : 0));
}

TEST_P(MaskedMeanTest, EveryRemainderOfFeaturesAndSteps) {
  for (const DType dtype : kFloatTypes.members()) {
    for (int64_t size = 0; size <= 35; ++size) {
      Check({2, 1, 19, 1, size}, false, dtype, DType::kBool);
      Check({2, 3, size, 1, 1}, false, dtype, DType::kInt32);
      Check({2, 2, size, 3, 5}, true, dtype, dtype);
    }
  }
}

TEST_P(MaskedMeanTest, SlicesThatThreadsShare) {
  Check({1, 1, 260, 1, 2104}, false, DType::kBFloat16, DType::kInt64);
  Check({2, 1, 300001, 1, 1}, false, DType::kFloat32, DType::kFloat64);
  Check({1, 1, 40001, 1, 3}, false, DType::kFloat32, DType::kBool);
  Check({40, 2, 50, 2, 70}, true, DType::kFloat32, DType::kBool);
}

TEST_P(MaskedMeanTest, NeitherHugeInputsNorExtremeWeightsOverflow) {
  for (const double weight : {1e-300, 1.0, 1e308}) {
    for (const int64_t features : {1, 2}) {
      const auto result =
          RunOp(Definition(),
                {{kInputs,
                  {DType::kFloat32,
                   {1, 300, features},
                   Values(300 * features, 3e38)}},
                 {kMask, {DType::kFloat64, {1, 300}, Values(300, weight)}}});
      EXPECT_TRUE(
          AllClose(result[kMean].values(), Values(features, 3e38), 3e-7, 0));
    }
  }
}

TEST_P(MaskedMeanTest, Lengths) {
  const Tensor inputs(DType::kFloat32, {3, 3}, {1, 3, NAN, 5, 5, 5, 1, 2, 6});
  const auto run = [&](const Tensor& lengths) {
    return RunOp(Definition(), {{kInputs, inputs}, {kLengths, lengths}});
  };
  EXPECT_EQ(run({DType::kInt64, {3}, {2, 0, 3}})[kMean].values(),
            (Values{2, 0, 3}));
  const auto bad = run({DType::kInt32, {3}, {2, 4, 3}});
  EXPECT_EQ(bad.error,
            "lengths: row 1 is 4, but must be from 0 to 3, the number of "
            "steps in inputs.");
  if (testing::OnGpu()) {
    EXPECT_TRUE(AllClose(bad[kMean].values(), {2, NAN, 3}, 0, 0));
  }
}

SEQOPS_TEST_ON(MaskedMeanGpuTest, "gpu");

TEST_P(MaskedMeanGpuTest, MoreSlicesThanBlocks) {
  Check({8200, 1, 1, 1, 1 + 7 * 32}, false, DType::kFloat32, DType::kBool);
  Check({2, 33000, 1, 1, 1}, true, DType::kFloat32, DType::kBool);
}

TEST_P(MaskedMeanGpuTest, ABadWeightMarksItsWholeRow) {
  const Tensor mask(DType::kFloat32, {2, 2, 2}, {1, 1, 1, 1, 1, 1, 1, -1});
  const auto run = [&](const Op& op, const Input& input, const Tensor& values) {
    return RunOp(op, {{input, values}, {kMask, mask}, {kAxis, 2}});
  };
  const Tensor inputs(DType::kFloat32, {2, 2, 2, 1}, Values(8, 3.0));
  EXPECT_TRUE(AllClose(run(Definition(), kInputs, inputs)[kMean].values(),
                       {3, 3, NAN, NAN}, 0, 0));
  EXPECT_EQ(run(GradDefinition(), kGradMean,
                {DType::kFloat32, {2, 2, 1}, Values(4, 2.0)})[kGradInputs]
                .values(),
            (Values{1, 1, 1, 1, 0, 0, 0, 0}));
}

}  // namespace
}  // namespace seqops::masked_mean
