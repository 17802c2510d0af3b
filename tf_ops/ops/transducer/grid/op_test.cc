#include "tf_ops/ops/transducer/grid/op.h"

#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::grid {
namespace {

using testing::Arguments;
using testing::Result;
using Values = std::vector<double>;

constexpr DType kFloat = DType::kFloat32, kInt = DType::kInt32;

// Two rows with three positions, and five classes before one duration.
Result Find(int64_t time, Values labels, Arguments more = {}) {
  more.insert(more.end(), {{kEncoded, {kFloat, {2, time, 0}}},
                           {kPredicted, {DType::kFloat16, {2, 3, 0}}},
                           {kLogits, {kFloat, {0, 6}}},
                           {kLabels, {kInt, {2, 3}, labels}},
                           {scores::kDurationCount, 1}});
  return testing::RunOp(Definition(), more);
}

SEQOPS_TEST_ON(GridTest, "baseline", SEQOPS_GPU);

TEST_P(GridTest, RemovesThePadding) {
  const Result result = Find(7, {4, 0, 3, 2, -1, 4}, {{kBlankIndex, -1}});
  EXPECT_EQ(result[kFrames].values(), Values({7, 7}));
  EXPECT_EQ(result[kSizes].values(), Values({2, 1}));
  EXPECT_EQ(result[kFoundTargets].values(), Values({0, 3, -1, 2, -1, -1}));
}

// A GPU goes through this many frames in two rounds.
TEST_P(GridTest, PutsTheKeptFramesFirst) {
  constexpr int64_t kTime = 300;
  const Values lengths = {kTime, 10};
  Values mask, order, frames;
  for (int row = 0; row < 2; ++row) {
    Values dropped;
    for (int t = 0; t < kTime; ++t) {
      mask.push_back(t % 3 != row);
      (mask.back() && t < lengths[row] ? order : dropped).push_back(t);
    }
    frames.push_back(kTime - dropped.size());
    order.insert(order.end(), dropped.rbegin(), dropped.rend());
  }
  const Result result = Find(kTime, {1, 0, 0, 0, 0, 0},
                             {{kFrameMask, {DType::kBool, {2, kTime}, mask}},
                              {kLogitLength, {kInt, {2}, lengths}}});
  EXPECT_EQ(result[kFrames].values(), frames);
  EXPECT_EQ(result[kOrder].values(), order);
}

TEST_P(GridTest, RefusesABadRow) {
  const auto expect = [](const Result& result, const char* error) {
    EXPECT_EQ(result.error.find(error), 0u) << result.error;
    if (!testing::OnGpu()) return;
    EXPECT_EQ(result[kSizes].values(), Values({1, -1}));
  };
  expect(Find(7, {1, 0, 0, 5, 0, 0}), "labels: row 1, position 0 is 5");
  expect(Find(7, {1, 0, 0, 1, 2, 3}), "labels: row 1 is 3 long");
  expect(Find(7, {1, 0, 0, 1, 0, 0}, {{kLogitLength, {kInt, {2}, {7, 8}}}}),
         "logit_length: row 1 is 8");
}

}  // namespace
}  // namespace seqops::transducer::grid
