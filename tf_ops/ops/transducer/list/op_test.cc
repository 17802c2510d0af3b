#include "tf_ops/ops/transducer/list/op.h"

#include <algorithm>
#include <random>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::list {
namespace {

using Values = std::vector<double>;

constexpr DType kInt = DType::kInt32;

SEQOPS_TEST_ON(ListTest, "baseline", SEQOPS_GPU);

// A GPU's threads have several frames each to add up. The last row is bad.
TEST_P(ListTest, HasTheCellsThatCount) {
  constexpr int64_t kTime = 150, kPositions = 6;
  const Values frames = {kTime, 0, 77, kTime + 1}, sizes = {5, 2, 3, 1};
  std::mt19937 random(0);
  for (const int64_t size : {0, 3, 9}) {
    Values scores, windows, wanted;
    for (int64_t frame = 0; frame < 4 * kTime; ++frame) {
      const int64_t row = frame / kTime;
      Values window(size);
      for (double& u : window) u = random() % (kPositions + 2) - 1.0;
      if (frame % 2) std::sort(window.begin(), window.end());
      windows.insert(windows.end(), window.begin(), window.end());
      for (int64_t u = 0; u < kPositions; ++u) {
        const int bits = random() % 4;
        scores.insert(scores.end(), {1.0 * (bits & 1), -1.0 * (bits & 2)});
        if (row < 3 && frame % kTime < frames[row] && u <= sizes[row] && bits &&
            (size == 0 || std::count(window.begin(), window.end(), u))) {
          wanted.push_back(frame * kPositions + u);
        }
      }
    }
    testing::Arguments arguments = {
        {lattice::kScores,
         {DType::kFloat64, {4, kTime, kPositions, 2}, scores}},
        {kLogitLength, {kInt, {4}, frames}},
        {kLabelLength, {kInt, {4}, sizes}}};
    if (size)
      arguments.push_back({kWindows, {kInt, {4, kTime, size}, windows}});
    const testing::Result result = testing::RunOp(Definition(), arguments);
    EXPECT_EQ(result[kCount].values()[0], wanted.size());
    wanted.resize(4 * kTime * (size == 3 ? size : kPositions), -1);
    EXPECT_EQ(result[kCells].values(), wanted);
  }
}

}  // namespace
}  // namespace seqops::transducer::list
