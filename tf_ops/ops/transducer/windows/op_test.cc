// tests/transducer/test_simple_loss.py holds these windows to k2's rule, and to
// a search for any windows that have a path.

#include "tf_ops/ops/transducer/windows/op.h"

#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::windows {
namespace {

using Values = std::vector<double>;

constexpr DType kInt = DType::kInt32;

// Returns the starts of windows of two, for a lattice with one path. That has
// `labels[t]` labels in frame t, and then a blank.
Values Starts(std::vector<int> labels, testing::Arguments more = {}) {
  const int64_t time = labels.size();
  int64_t positions = 1, u = 0;
  for (const int count : labels) positions += count;
  Values occupancy(time * positions * 2);
  for (int64_t t = 0; t < time; ++t) {
    for (int i = 0; i < labels[t]; ++i)
      occupancy[(t * positions + u++) * 2 + kLabelColumn] = 1;
    occupancy[(t * positions + u) * 2 + kBlankColumn] = 1;
  }
  more.insert(
      more.end(),
      {{kOccupancy, {DType::kFloat32, {1, time, positions, 2}, occupancy}},
       {kWindowSize, 2}});
  const Values windows = testing::RunOp(Definition(), more)[kWindows].values();
  Values starts;
  for (int64_t t = 0; t < time; ++t) {
    starts.push_back(windows[2 * t]);
    EXPECT_EQ(windows[2 * t + 1], starts[t] < 0 ? -1 : starts[t] + 1);
  }
  return starts;
}

SEQOPS_TEST_ON(WindowsTest, "baseline", SEQOPS_GPU);

TEST_P(WindowsTest, FollowAPathThatFits) {
  EXPECT_EQ(Starts({1, 0, 1, 0, 0, 1, 1, 0}), Values({0, 0, 1, 1, 1, 2, 3, 3}));
}

TEST_P(WindowsTest, RiseEarlyForLateLabels) {
  EXPECT_EQ(Starts({0, 0, 0, 0, 0, 4}), Values({0, 0, 0, 1, 2, 3}));
}

TEST_P(WindowsTest, RiseNoFasterThanAPathCan) {
  EXPECT_EQ(Starts({4, 0, 0, 0, 0, 0}), Values({0, 1, 2, 3, 3, 3}));
}

// 13 frames have the most stops as 3 + 3 + 3 + 4, and each has room for two.
TEST_P(WindowsTest, RiseWhereTheDurationsStop) {
  std::vector<int> labels(13);
  labels[12] = 7;
  EXPECT_EQ(Starts(labels, {{lattice::kDurations, {kInt, {3}, {4, 0, 3}}}}),
            Values({0, 0, 0, 2, 2, 2, 4, 4, 4, 6, 6, 6, 6}));
}

TEST_P(WindowsTest, MarkABadRow) {
  EXPECT_EQ(Starts({1, 0}, {{kLogitLength, {kInt, {1}, {3}}}}),
            Values({-1, -1}));
}

}  // namespace
}  // namespace seqops::transducer::windows
