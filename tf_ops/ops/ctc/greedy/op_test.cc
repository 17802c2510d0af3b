#include "tf_ops/ops/ctc/greedy/op.h"

#include <algorithm>

#include "tf_ops/ops/ctc/common/test_batch.h"

namespace seqops::ctc::greedy {
namespace {

SEQOPS_TEST_ON(GreedyTest, SEQOPS_SIMD, SEQOPS_GPU);

TEST_P(GreedyTest, MatchesAPlainLoop) {
  for (const DType dtype : kFloatTypes.members()) {
    for (const int64_t classes : {2, 3, 15, 16, 17, 33, 700, 8300}) {
      const Batch batch({5, 70, classes, 0}, dtype, classes % 2, 2);
      Values tokens, lengths, log_probs(5, 0.0);
      for (int64_t row = 0; row < 5; ++row) {
        int previous = 0;
        for (const Values& frame : batch.LogProbs(row)) {
          const int best =
              std::max_element(frame.begin(), frame.end()) - frame.begin();
          log_probs[row] += frame[best];
          if (best != 0 && best != previous) tokens.push_back(best);
          previous = best;
        }
        lengths.push_back(tokens.size() - row * 70);
        tokens.resize((row + 1) * 70, -1);
      }
      const Result result = RunOp(Definition(), batch.WithFrames({}));
      ASSERT_EQ(result.error, "");
      EXPECT_EQ(result[kTokens].values(), tokens);
      EXPECT_EQ(result[kLengths].values(), lengths);
      EXPECT_TRUE(AllClose(result[kLogProbs].values(), log_probs, 5e-7, 0));
    }
  }
}

TEST_P(GreedyTest, RefusesOnlyProbabilities) {
  for (const int64_t classes : {2, 33, 700}) {
    const auto is_refused = [&](auto value_of) {
      Batch batch({3, 21, classes, 0}, kFloat, classes % 2, 1);
      batch.Edit([&](int64_t t, int64_t c, double& x) { x = value_of(t, c); });
      const Result result =
          RunOp(Definition(), batch.WithFrames({{kRefuseProbabilities, true}}));
      const bool refused = result.error.find("softmax") != result.error.npos;
      if (testing::OnGpu()) {
        EXPECT_EQ(result[kLengths].values() == Values(3, -1), refused);
      }
      return refused;
    };
    const double even = 1.0 / classes;
    EXPECT_TRUE(is_refused([&](int, int) { return even; }));
    EXPECT_TRUE(
        is_refused([&](int t, int c) { return t == 20 ? even : c == 1; }));
    EXPECT_TRUE(is_refused([&](int t, int) { return t % 2 ? 0 : even; }));
    EXPECT_TRUE(
        is_refused([&](int t, int c) { return t % 2 && c == 1 ? NAN : even; }));
    EXPECT_FALSE(is_refused([&](int, int) { return 0; }));
    EXPECT_FALSE(is_refused([&](int, int c) { return c == 1; }));
    EXPECT_FALSE(
        is_refused([&](int t, int) { return t == 20 ? even / 2 : even; }));
    EXPECT_FALSE(is_refused([&](int t, int c) {
      return t < 20 ? even : c == 0 ? 1.0 : c == classes - 1 ? -1e-3 : 0;
    }));
  }
}

SEQOPS_TEST_ON(GreedyGpuTest, "gpu");

TEST_P(GreedyGpuTest, ABadLengthMarksOnlyItsRow) {
  const Result result =
      RunOp(Definition(), {{kLogits, {kFloat, {4, 2, 3}, Values(24, 0.0)}},
                           {kLogitLength, {DType::kInt64, {4}, {2, 3, -1, 2}}},
                           {kTimeMajor, false},
                           {kBlankIndex, 1}});
  EXPECT_EQ(result[kLengths].values(), (Values{1, -1, -1, 1}));
}

}  // namespace
}  // namespace seqops::ctc::greedy
