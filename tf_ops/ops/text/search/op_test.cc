// Python's tests compare every option with exhaustive search. These take the
// kernel through all of its tables, for the sanitisers.

#include "tf_ops/ops/text/search/op.h"

#include <map>

#include "tf_ops/ops/text/search/test_tables.h"

namespace seqops::text::search {
namespace {

SEQOPS_TEST_ON(TextSearchTest, SEQOPS_SIMD);

TEST_P(TextSearchTest, AWideBeamIsExhaustive) {
  Tables tables;
  constexpr int64_t kRows = 4, kTime = 6, kPaths = 5;
  for (const DType dtype : kFloatTypes.members()) {
    const bool has_lexicon = dtype != kFloat;
    const Batch batch({kRows, kTime, 4, 0}, dtype, has_lexicon, 3);
    const Result out = RunOp(
        Definition(),
        batch.WithFrames(tables.With(INFINITY, {{kBeamWidth, 9999},
                                                {kTopPaths, kPaths},
                                                {kHasLexicon, has_lexicon}})));
    ASSERT_EQ(out.error, "");
    const Values tokens = out[kTokens].values();
    Values best_scores, scores_of_found;
    for (int64_t row = 0; row < kRows; ++row) {
      std::map<std::string, double> scores;
      EveryPath(batch.LogProbs(row), kPieces, [&](auto text, double log_prob) {
        double& sum = scores.emplace(text, -INFINITY).first->second;
        sum = ctc::LogAdd(sum, log_prob);
      });
      Values all(kPaths, -INFINITY);
      for (auto& [text, score] : scores) {
        all.push_back(score += tables.TermsOf(text, has_lexicon));
      }
      std::sort(all.rbegin(), all.rend());
      for (int64_t path = 0; path < kPaths; ++path) {
        const auto first = tokens.begin() + (row * kPaths + path) * kTime;
        scores_of_found.push_back(
            scores.at(Spell({first, first + kTime}, kPieces)));
        best_scores.push_back(all[path]);
      }
    }
    EXPECT_TRUE(AllClose(out[kScores].values(), best_scores, 1e-6, 1e-6));
    EXPECT_TRUE(AllClose(out[kScores].values(), scores_of_found, 1e-6, 1e-6));
  }
}

TEST(TextSearchTest, ANarrowBeamKeepsToTheRules) {
  Tables tables;
  const Batch batch({1, 400, 4, 0}, kFloat, false, 20);
  for (const int64_t width : {1, 2, 7}) {
    const Result out = RunOp(
        Definition(), batch.WithFrames(tables.With(
                          5, {{kBeamWidth, width}, {kHasLexicon, true}})));
    ASSERT_EQ(out.error, "");
    const std::string text = Spell(out[kTokens].values(), kPieces);
    EXPECT_GT(tables.TermsOf(text, /*has_lexicon=*/true), -INFINITY) << text;
  }
}

TEST(TextSearchTest, DamagedTablesCauseNoStrayAccess) {
  const Batch batch({1, 10, 4, 0}, kFloat, false, 2);
  for (const bool has_lexicon : {false, true}) {
    const Arguments arguments = batch.WithFrames(
        Tables().With(9, {{kBeamWidth, 12}, {kHasLexicon, has_lexicon}}));
    EXPECT_GT(SpoilEveryCell(Definition(), arguments,
                             {kLetters, kPieceLimits, kLanguageModel, kWords,
                              kWordLogProbs, kHotNodes, kPhrases,
                              kPhraseProgress, kPattern, kWeights}),
              200);
  }
}

TEST(TextSearchTest, HotwordsAreNotGraftedAmongUnsortedChildren) {
  const Batch batch({1, 10, 4, 0}, kFloat, false, 2);
  Arguments arguments = batch.WithFrames(Tables().With(
      9,
      {{kInBytes, true}, {kHotwords, List(kInt, {'a', kEndOfHotword, 'b'})}}));
  for (auto& argument : arguments) {
    if (argument.name != std::string(kWords.name)) continue;
    // clang-format off
    argument = {kWords, Rows(kInt, 6, {0,   1, 4, -1, -1, 0,
                                       'b', 4, 4, 0,  -1, 0,
                                       'B', 4, 4, 0,  -1, 0,
                                       'A', 4, 4, 0,  -1, 0})};
    // clang-format on
  }
  EXPECT_EQ(RunOp(Definition(), arguments).error, Damaged(kWords).message());
}

}  // namespace
}  // namespace seqops::text::search
