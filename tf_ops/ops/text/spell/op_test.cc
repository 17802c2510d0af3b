#include "tf_ops/ops/text/spell/op.h"

#include "tf_ops/ops/text/spell/test_strings.h"

namespace seqops::text::spell {
namespace {

const Strings kPieces = {"", " ", " a", "b", "b c", "z"};

// "z" is punctuation here.
Arguments Timed() {
  return WithPieces(
      kPieces,
      {{kTokens,
        Rows(kInt, 6,
             {1, 2, 0, 4, 5, 1, -1, -1, 0, 1, -1, -1, 5, 1, 1, 5, 3, -7})},
       {kTokenStarts,
        Rows(kInt, 6, {0, 1, 2, 3, 9, 9, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6})},
       {kTokenEnds,
        Rows(kInt, 6,
             {1, 2, 3, 5, 10, 10, 0, 0, 0, 0, 0, 0, 2, 3, 4, 5, 6, 7})},
       {kTokenProbabilities,
        Rows(kFloat, 6,
             {0, .5, 0, .75, .25, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, .5, 1, 0})},
       {kPunctuation, List(kInt, {'z'})}});
}

TEST(SpellTest, WordsTakeTheTimesOfTheirTokens) {
  const Result out = RunOp(Definition(), Timed());
  ASSERT_EQ(out.error, "");
  EXPECT_EQ(TextsOf(out), Strings({"ab cz", "", "z zb"}));
  EXPECT_EQ(WordsOf(out), Strings({"ab", "cz", "z", "zb"}));
  EXPECT_EQ(out[kFirstWords].values(), Values({0, 2, 2, 4}));
  EXPECT_EQ(out[kStarts].values(), Values({1, 3, 1, 5}));
  EXPECT_EQ(out[kEnds].values(), Values({5, 5, 2, 6}));
  EXPECT_EQ(out[kConfidences].values(), Values({.5, .25, 1, .5}));
}

TEST(SpellTest, ClassesMayBeWords) {
  const Result out = RunOp(
      Definition(), WithPieces(kPieces, {{kTokens, Rows(kInt, 3, {3, 5, 3})},
                                         {kClassIsWord, true}}));
  EXPECT_EQ(TextsOf(out), Strings({"bzb"}));
  EXPECT_EQ(WordsOf(out), Strings({"b", "z", "b"}));
}

TEST(SpellTest, BytesBecomeCharacters) {
  const Result out = RunOp(
      Definition(), WithPieces({"", " ", "\xc3", "\xa9", "\xe4\xbc\x9f"},
                               {{kTokens, Rows(kInt, 7, {2, 0, 3, 4, 4, 1, 2})},
                                {kInBytes, true},
                                {kSplits, int64_t{kSplitsIdeographs}}}));
  EXPECT_EQ(TextsOf(out), Strings({"é伟伟 \ufffd"}));
  EXPECT_EQ(WordsOf(out), Strings({"é", "伟", "伟", "\ufffd"}));
}

TEST(SpellTest, DamagedArgumentsCauseNoStrayAccess) {
  EXPECT_GT(SpoilEveryCell(Definition(), Timed(),
                           {kTokens, kLetters, kPieceLimits, kPunctuation}),
            50);
}

}  // namespace
}  // namespace seqops::text::spell
