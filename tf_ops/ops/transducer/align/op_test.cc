#include "tf_ops/ops/transducer/align/op.h"

#include <functional>
#include <random>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::align {
namespace {

using testing::Result;
using testing::RunOp;
using Values = std::vector<double>;

SEQOPS_TEST_ON(TransducerAlignTest, "baseline", "gpu_misaligned");

struct Variant {
  bool modified;
  Values durations;
};

// Walks down every path of one row, and returns the frames of the best one's
// labels.
Values BestOfAll(const double* scores, int time, int positions, int labels,
                 const Variant& variant) {
  const int columns = 2 + variant.durations.size();
  Values best(positions - 1, -1), path = best;
  double best_weight = -INFINITY;
  const std::function<void(int, int, double, bool)> walk = [&](int t, int u,
                                                               double weight,
                                                               bool may_end) {
    if (t == time && u == labels && may_end && weight > best_weight) {
      best = path, best_weight = weight;
    }
    if (t >= time) return;
    const double* const cell = scores + (t * positions + u) * columns;
    const auto step = [&](int blank_frames, int label_frames, double extra) {
      if (blank_frames > 0)
        walk(t + blank_frames, u, weight + cell[0] + extra, true);
      if (u == labels) return;
      path[u] = t;
      walk(t + label_frames, u + 1, weight + cell[1] + extra, variant.modified);
    };
    if (columns == 2) step(1, variant.modified, 0);
    for (int j = 2; j < columns; ++j)
      step(variant.durations[j - 2], variant.durations[j - 2], cell[j]);
  };
  walk(0, 0, 0, true);
  return best;
}

TEST_P(TransducerAlignTest, EqualsExhaustiveSearch) {
  constexpr int kRows = 6, kTime = 6, kPositions = 4;
  const Values frames = {6, 6, 2, 0, 5, 1}, labels = {3, 0, 3, 1, 2, 1};
  std::mt19937 random(0);
  for (const Variant& variant :
       {Variant{false, {}}, {true, {}}, {false, {2, 0, 1}}, {false, {2}}}) {
    const int64_t count = variant.durations.size(),
                  each = kTime * kPositions * (2 + count);
    Values scores(kRows * each), expected;
    for (double& score : scores) score = -1e-9 * random();
    for (int row = 0; row < kRows; ++row) {
      for (const double frame : BestOfAll(&scores[row * each], frames[row],
                                          kPositions, labels[row], variant)) {
        expected.push_back(frame);
      }
    }
    testing::Arguments arguments = {
        {lattice::kScores,
         {DType::kFloat64, {kRows, kTime, kPositions, 2 + count}, scores}},
        {kLogitLength, {DType::kInt32, {kRows}, frames}},
        {kLabelLength, {DType::kInt64, {kRows}, labels}},
        {lattice::kModified, variant.modified}};
    if (count > 0)
      arguments.push_back(
          {lattice::kDurations, {DType::kInt32, {count}, variant.durations}});
    const Result out = RunOp(Definition(), arguments);
    ASSERT_EQ(out.error, "");
    EXPECT_EQ(out[kFrames].values(), expected);
  }
}

// Its diagonals are longer than a block.
TEST_P(TransducerAlignTest, FindsThePathThatWasPlantedInALargeGrid) {
  constexpr int64_t kTime = 290, kPositions = 281;
  Values scores(kTime * kPositions * 2, -2), expected;
  for (int64_t u = 0; u + 1 < kPositions; ++u) {
    expected.push_back(u / 2 * 2 + 3);
    scores[(expected[u] * kPositions + u) * 2 + 1] = -1;
  }
  const Result out = RunOp(
      Definition(), {{lattice::kScores,
                      {DType::kFloat64, {1, kTime, kPositions, 2}, scores}}});
  EXPECT_EQ(out[kFrames].values(), expected);
  EXPECT_EQ(out[kLogProbs].values(), Values(kPositions - 1, -1));
}

}  // namespace
}  // namespace seqops::transducer::align
