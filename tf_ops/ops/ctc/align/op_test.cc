#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/align/op.h"
#include "tf_ops/ops/ctc/common/test_batch.h"

namespace seqops::ctc::align {
namespace {

SEQOPS_TEST_ON(AlignTest, SEQOPS_SIMD, "gpu_misaligned");

// Viterbi's algorithm with back-pointers, for blank 0. Returns the score, and
// unless that is -inf, each frame's state. `wildcards` may be shorter than the
// label.
double ReferencePath(const std::vector<Values>& frames, const Values& label,
                     const Values& wildcards, std::vector<int>& path) {
  const int size = 2 * label.size() + 1;
  Values scores(size, -INFINITY);
  scores[0] = 0;
  std::vector<std::vector<int>> origins;
  for (const Values& frame : frames) {
    const double of_wildcard =
        std::max(frame[0],
                 *std::max_element(frame.begin(), frame.end()) - kWildcardCost);
    std::vector<int>& origin = origins.emplace_back(size);
    for (int s = size - 1; s >= 0; --s) {
      const bool skip = s > 2 && s % 2 && label[s / 2] != label[s / 2 - 1];
      const auto first = scores.begin() + std::max(s - 1 - skip, 0);
      origin[s] =
          std::max_element(first, scores.begin() + s + 1) - scores.begin();
      const bool is_wildcard =
          s / 2 < int(wildcards.size()) && wildcards[s / 2];
      scores[s] = scores[origin[s]] + (s % 2         ? frame[label[s / 2]]
                                       : is_wildcard ? of_wildcard
                                                     : frame[0]);
    }
  }
  int state =
      size > 1 && scores[size - 2] > scores[size - 1] ? size - 2 : size - 1;
  const double score = scores[state];
  for (int t = frames.size() - 1; t >= 0 && score > -INFINITY; --t) {
    path.insert(path.begin(), state);
    state = origins[t][state];
  }
  return score;
}

// Narrow logits tie, so for them only the scores are compared.
void CheckAlignment(Sizes sizes, DType dtype) {
  SCOPED_TRACE(
      ToString({sizes.batch, sizes.time, sizes.classes, sizes.labels}));
  const Batch batch(sizes, dtype, sizes.labels % 2, 9);
  Values classes(sizes.batch * sizes.time, -1), log_probs;
  Values starts(sizes.batch * sizes.labels, -1), ends = starts;
  for (int64_t row = 0; row < sizes.batch; ++row) {
    std::vector<int> path;
    const Values label = batch.Label(row);
    log_probs.push_back(ReferencePath(batch.LogProbs(row), label, {}, path));
    for (size_t t = 0, f = 0; f < path.size(); ++t) {
      if (!batch.Used(row, t)) continue;
      const int state = path[f++];
      classes[row * sizes.time + t] = state % 2 ? label[state / 2] : 0;
      if (state % 2 == 0) continue;
      const int64_t j = row * sizes.labels + state / 2;
      if (starts[j] < 0) starts[j] = t;
      ends[j] = t + 1;
    }
  }
  const Result out = RunOp(Definition(), batch.WithLabels({}));
  ASSERT_EQ(out.error, "");
  EXPECT_TRUE(AllClose(out[kLogProbs].values(), log_probs, 5e-7, 1e-9));
  if (dtype != kFloat) return;
  EXPECT_EQ(out[kPath].values(), classes);
  EXPECT_EQ(out[kStarts].values(), starts);
  EXPECT_EQ(out[kEnds].values(), ends);
}

TEST_P(AlignTest, AtTheEdgesOfBlocksAndSegments) {
  for (const int64_t time : {0, 1, 7, 8, 9, 16, 17, 47, 48, 49, 130}) {
    for (const int64_t size : {0, 1, 2, 7, 8, 15, 16, 40}) {
      CheckAlignment({4, time, 5, size}, kFloat);
    }
  }
}

TEST_P(AlignTest, EveryTypeAndRemainderOfClasses) {
  for (const DType dtype : kFloatTypes.members()) {
    for (int64_t classes = 2; classes <= 35; ++classes)
      CheckAlignment({3, 21, classes, 6}, dtype);
  }
}

TEST_P(AlignTest, LongRows) {
  CheckAlignment({3, 1500, 6, 500}, kFloat);
  CheckAlignment({1, 620, 300, 601}, kFloat);
}

// Random wildcards, about one for every five labels.
Tensor WildcardsFor(Sizes sizes) {
  std::mt19937 random(sizes.time);
  Values wildcards(sizes.batch * sizes.labels);
  for (double& x : wildcards) x = random() % 5 == 0;
  return {DType::kBool, {sizes.batch, sizes.labels}, wildcards};
}

// Two wildcards can tie, so only the scores are compared.
TEST_P(AlignTest, Wildcards) {
  const Sizes sizes = {6, 90, 5, 40};
  const Batch batch(sizes, kFloat, true, 9);
  const Tensor wildcards = WildcardsFor(sizes);
  const Values all = wildcards.values();
  Values log_probs;
  for (int64_t row = 0; row < sizes.batch; ++row) {
    const auto first = all.begin() + row * sizes.labels;
    std::vector<int> path;
    log_probs.push_back(ReferencePath(batch.LogProbs(row), batch.Label(row),
                                      {first, first + sizes.labels}, path));
  }
  const Result out = RunOp(DefinitionWithWildcards(),
                           batch.WithLabels({{kWildcards, wildcards}}));
  EXPECT_TRUE(AllClose(out[kLogProbs].values(), log_probs, 5e-7, 1e-9));
}

// Each frame has one sure class, so the path is plain. A GPU counts the labels
// 256 at a time.
TEST_P(AlignTest, AWildcardGetsTheFramesBetweenItsNeighbours) {
  for (const int64_t wildcard : {-2, 4}) {
    // The row begins with padding and a wildcard, and ends with a wildcard.
    Values labels = {-1, 1.0 * wildcard}, starts = {0}, ends = {1};
    Values spoken = {3}, path = {1.0 * wildcard};
    const auto add = [&](double label, int frames) {
      labels.push_back(label);
      starts.push_back(spoken.size());
      spoken.insert(spoken.end(), frames, label == wildcard ? 3 : label);
      path.insert(path.end(), frames, label);
      ends.push_back(spoken.size());
    };
    for (int j = 0; j < 200; ++j) {
      add(1 + j % 2, 1);
      if (j % 3 == 1) add(wildcard, j % 4);
      if (j % 9 == 1) add(wildcard, 0);
    }
    starts.push_back(-1), ends.push_back(-1);
    const int64_t time = spoken.size(), width = labels.size();
    Values logits(time * 4, -30);
    for (int64_t t = 0; t < time; ++t) logits[4 * t + spoken[t]] = 0;
    const Result out =
        RunOp(Definition(), {{kLogits, {kFloat, {time, 1, 4}, logits}},
                             {kLabels, {kInt, {1, width}, labels}},
                             {kWildcardIndex, wildcard}});
    ASSERT_EQ(out.error, "");
    EXPECT_EQ(out[kPath].values(), path);
    EXPECT_EQ(out[kStarts].values(), starts);
    EXPECT_EQ(out[kEnds].values(), ends);
  }
}

SEQOPS_TEST_ON(AlignGpuTest, "gpu");

// A block holds 512 pairs, stages 512 frames, and keeps the moves of 4,096.
TEST_P(AlignGpuTest, AtTheEdgesOfStripsAndSegments) {
  for (const int64_t size : {31, 32, 511, 512}) {
    CheckAlignment({1, size + 9, 300, size}, kFloat);
  }
  for (const int64_t time : {512, 513, 4096, 4097, 8300}) {
    CheckAlignment({2, time, 5, 30}, kFloat);
  }
  CheckAlignment({1, 4130, 6, 520}, kFloat);
}

// The logits have a few values, which tie throughout: denormals count as 0.
TEST_P(AlignGpuTest, BreaksTiesAsTheCpuDoes) {
  const double choices[] = {0, 0, 1e-40, -0.1, -0.3, 0.7, -INFINITY};
  for (const Sizes sizes :
       {Sizes{20, 40, 3, 9}, {3, 300, 4, 70}, {1, 4200, 3, 25}}) {
    for (const int count : {1, 3, 6, 7}) {
      std::mt19937 random(count);
      Batch batch(sizes, kFloat, count % 2, 1);
      batch.Edit([&](int64_t, int64_t c, double& x) {
        x = choices[random() % (c == 0 ? std::min(count, 6) : count)];
      });
      const Op& op = DefinitionWithWildcards();
      const Arguments arguments =
          batch.WithLabels({{kWildcards, WildcardsFor(sizes)}});
      const Result gpu = RunOp(op, arguments);
      const Result cpu = testing::RunKernel(*FindCpuKernel(op.name), arguments);
      for (const Output& output : {kPath, kStarts, kEnds}) {
        EXPECT_EQ(gpu[output].values(), cpu[output].values());
      }
      EXPECT_TRUE(
          AllClose(gpu[kLogProbs].values(), cpu[kLogProbs].values(), 5e-7, 0));
    }
  }
}

TEST_P(AlignGpuTest, ABadLabelSpoilsOnlyItsRow) {
  const Result out =
      RunOp(Definition(), {{kLogits, {kFloat, {1, 2, 2}, {0, 0, 0, 0}}},
                           {kLabels, {kInt, {2, 1}, {2, 1}}}});
  EXPECT_EQ(out.error.find("labels: row 0, position 0 is 2"), 0u);
  EXPECT_EQ(out[kPath].values(), (Values{-1, 1}));
  EXPECT_TRUE(AllClose(out[kLogProbs].values(), {NAN, -M_LN2}, 5e-7, 0));
}

}  // namespace
}  // namespace seqops::ctc::align
