#include <cmath>
#include <string>
#include <vector>

#include "tf_ops/ops/log_probabilities/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::log_probabilities {
namespace {

using testing::Result;
using testing::RunOp;
using Values = std::vector<double>;

SEQOPS_TEST_ON(LogProbabilitiesTest, "baseline", "gpu_misaligned");

// The frames are: ordinary, with one class that is not 0, all 0, and unused.
TEST_P(LogProbabilitiesTest, EachKindOfFrame) {
  for (const DType dtype : kFloatTypes.members()) {
    for (const int64_t classes : {1, 5, 33, 8200}) {
      Values values(4 * classes), expected(4 * classes);
      for (int64_t c = 0; c < classes; ++c) {
        values[c] = testing::RoundTo(dtype, 1.0 / (c + 2));
        expected[c] = std::log(values[c]);
        expected[classes + c] = -1e9;
        expected[2 * classes + c] = -INFINITY;
        values[3 * classes + c] = c % 2 ? NAN : -1;
      }
      values[2 * classes - 1] = 1, expected[2 * classes - 1] = 0;
      const Result out = RunOp(
          Definition(), {{kProbabilities, {dtype, {2, 2, classes}, values}},
                         {kUsed, {DType::kBool, {2, 2}, {1, 1, 1, 0}}}});
      ASSERT_EQ(out.error, "");
      EXPECT_TRUE(testing::AllClose(out[kLogits].values(), expected, 3e-7, 0));
    }
  }
}

std::string PlaceInError(Shape shape, bool of_positions, bool of_durations) {
  const testing::Tensor used(DType::kBool, shape, {1, 1});
  shape.push_back(3);
  const std::string error =
      RunOp(Definition(),
            {{kProbabilities, {DType::kFloat32, shape, {1, 0, 0, 1, 0, -0.5}}},
             {kUsed, used},
             {kOfPositions, of_positions},
             {kOfDurations, of_durations}})
          .error;
  return error.substr(0, error.find(" is -0.5, but may not be negative"));
}

TEST_P(LogProbabilitiesTest, NamesANegativeValue) {
  EXPECT_EQ(PlaceInError({2}, false, true),
            "probabilities: cell 1, duration 2");
  EXPECT_EQ(PlaceInError({1, 2}, false, false),
            "probabilities: row 0, frame 1, class 2");
  EXPECT_EQ(PlaceInError({2, 1}, true, false),
            "probabilities: row 1, position 0, class 2");
  EXPECT_EQ(PlaceInError({1, 2, 1}, true, false),
            "probabilities: row 0, frame 1, position 0, class 2");
}

}  // namespace
}  // namespace seqops::log_probabilities
