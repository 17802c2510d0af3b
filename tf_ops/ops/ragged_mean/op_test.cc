#include "tf_ops/ops/ragged_mean/op.h"

#include <cmath>
#include <random>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::ragged_mean {
namespace {

using testing::AllClose;
using testing::RunOp;
using testing::Tensor;
using Values = std::vector<double>;

constexpr DType kFloat = DType::kFloat32;

SEQOPS_TEST_ON(RaggedMeanTest, SEQOPS_SIMD, SEQOPS_GPU);

void Check(const std::vector<int64_t>& lengths, int64_t features, DType dtype) {
  SCOPED_TRACE(Concat(ToString(lengths), " by ", features, " ", NameOf(dtype)));
  std::mt19937 random(features);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const auto draw = [&] { return testing::RoundTo(dtype, uniform(random)); };
  const int64_t batch = lengths.size();
  Values values, limits, means(batch * features), grad_mean, gradient;
  for (int64_t row = 0; row < batch; ++row) {
    for (int64_t c = 0; c < features; ++c) grad_mean.push_back(draw());
    for (int64_t i = 0; i < lengths[row] * features; ++i) {
      const int64_t place = row * features + i % features;
      values.push_back(draw());
      means[place] += values.back() / lengths[row];
      gradient.push_back(grad_mean[place] / lengths[row]);
    }
    limits.push_back(values.size() / features);
  }
  const int64_t steps = values.size() / features;
  testing::Arguments arguments = {
      {kValues, {dtype, {steps, features}, values}},
      {kLimits,
       {features % 2 ? DType::kInt32 : DType::kInt64, {batch}, limits}}};
  const double rounding = testing::RoundingError(dtype);
  const auto forward = RunOp(Definition(), arguments);
  ASSERT_EQ(forward.error, "");
  EXPECT_TRUE(AllClose(forward[kMean].values(), means, rounding, 3e-7));
  arguments.push_back({kGradMean, {dtype, {batch, features}, grad_mean}});
  const auto backward = RunOp(GradDefinition(), arguments);
  ASSERT_EQ(backward.error, "");
  EXPECT_TRUE(
      AllClose(backward[kGradValues].values(), gradient, rounding, 3e-7));
}

TEST_P(RaggedMeanTest, EveryTypeAndNumberOfFeatures) {
  for (const DType dtype : kFloatTypes.members()) {
    for (const int64_t features : {1, 2, 3, 8, 15, 16, 17, 40, 136, 1030}) {
      Check({0, 1, 7, 0, 0, 8, 9, 21, 0}, features, dtype);
    }
    Check({0, 0}, 4, dtype);
    Check({}, 4, dtype);
  }
}

// With this many features, both devices cut rows into chunks of 64 steps.
TEST_P(RaggedMeanTest, RowsAroundTheEdgesOfChunks) {
  Check({127, 128, 0, 129, 1, 191, 192, 63, 260}, 256, kFloat);
  Check({2, 1100}, 256, kFloat);  // More chunks than a GPU loads at once.
  Check({3, 300}, 1032, DType::kBFloat16);
}

TEST_P(RaggedMeanTest, LongRowsOfFewFeatures) {
  Check({5, 50000, 0, 2}, 1, kFloat);
  Check({17000, 11000}, 3, kFloat);
}

TEST_P(RaggedMeanTest, ASumBeyondFloat32DoesNotOverflow) {
  const auto result =
      RunOp(Definition(), {{kValues, {kFloat, {20, 2}, Values(40, 0x1p127)}},
                           {kLimits, {DType::kInt32, {1}, {20}}}});
  EXPECT_EQ(result[kMean].values(), Values(2, 0x1p127));
}

TEST_P(RaggedMeanTest, ABadLimitSpoilsEveryRow) {
  for (const Values& limits : {Values{-1, 3}, {4, 3}, {1, 2}, {1, 0x1p40}}) {
    testing::Arguments arguments = {{kValues, {kFloat, {3}, {1, 2, 3}}},
                                    {kLimits, {DType::kInt64, {2}, limits}}};
    const auto forward = RunOp(Definition(), arguments);
    arguments.push_back({kGradMean, {kFloat, {2}, {1, 1}}});
    const auto backward = RunOp(GradDefinition(), arguments);
    if (testing::OnGpu()) {
      EXPECT_TRUE(AllClose(forward[kMean].values(), {NAN, NAN}, 0, 0));
      EXPECT_EQ(backward[kGradValues].values(), Values(3, 0.0));
    }
    EXPECT_EQ(forward.error,
              "The row_splits of inputs must rise from 0 to 3, the number of "
              "values.");
    EXPECT_EQ(backward.error, forward.error);
  }
}

}  // namespace
}  // namespace seqops::ragged_mean
