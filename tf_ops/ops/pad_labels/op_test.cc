#include <vector>

#include "tf_ops/ops/pad_labels/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::pad_labels {
namespace {

using testing::Result;
using testing::RunOp;
using Values = std::vector<double>;

SEQOPS_TEST_ON(PadLabelsTest, "baseline", "gpu_misaligned");

Result Pad(DType dtype, const Values& limits, int64_t width) {
  return RunOp(
      Definition(),
      {{kValues, {dtype, {5}, {1, -2, 3, 4, 5}}},
       {kLimits,
        {DType::kInt32, {static_cast<int64_t>(limits.size())}, limits}},
       {kPositions, {DType::kBool, {width}, Values(width)}}});
}

TEST_P(PadLabelsTest, PadsAndCutsRowsOfEachType) {
  for (const DType dtype : kValueType.allowed.members()) {
    const Result out = Pad(dtype, {1, 1, 5}, 3);
    EXPECT_EQ(out[kPadded].values(), (Values{1, 0, 0, 0, 0, 0, -2, 3, 4}));
    EXPECT_EQ(out[kLengths].values(), (Values{1, 0, 3}));
  }
  Values wide(2 * 70);
  wide[0] = 1, wide[1] = -2, wide[70] = 3, wide[71] = 4, wide[72] = 5;
  EXPECT_EQ(Pad(DType::kInt64, {2, 5}, 70)[kPadded].values(), wide);
}

TEST_P(PadLabelsTest, RefusesLimitsThatDoNotRiseToTheEnd) {
  for (const Values& limits : {Values{3, 2, 5}, {-1, 5}, {2, 4}, {6}, {}}) {
    EXPECT_EQ(Pad(DType::kInt32, limits, 2).error,
              "The row_splits of labels must rise from 0 to 5, the number of "
              "values.");
  }
}

}  // namespace
}  // namespace seqops::pad_labels
