// Python's tests check the words' frames and confidences against every path.

#include "tf_ops/ops/text/align/op.h"

#include "tf_ops/ops/ctc/align/op.h"
#include "tf_ops/ops/text/common/test_texts.h"

namespace seqops::text::align {
namespace {

SEQOPS_TEST_ON(TextAlignTest, SEQOPS_SIMD);

const Strings kPieces = {"", " ", "a", "b", "ab a"};

TEST_P(TextAlignTest, FindsTheBestOfAllPaths) {
  const Strings texts = {"ab a", "", "b", "aa", "ab ab a", "bbbb"};
  for (const DType dtype : kFloatTypes.members()) {
    const Batch batch({6, 6, 5, 0}, dtype, dtype == kFloat, 30);
    Values expected(texts.size(), -INFINITY);
    for (size_t row = 0; row < texts.size(); ++row) {
      EveryPath(batch.LogProbs(row), kPieces, [&](auto text, double log_prob) {
        if (text == texts[row])
          expected[row] = std::max(expected[row], log_prob);
      });
    }
    const Result out =
        RunOp(Definition(), batch.WithFrames(WithTexts(texts, kPieces, {})));
    ASSERT_EQ(out.error, "");
    EXPECT_TRUE(AllClose(out[kLogProbs].values(), expected, 5e-7, 1e-6));
  }
}

// Random logits keep the band so wide that the trail has to be made again.
TEST(TextAlignTest, ALongRowHasTheFramesThatCtcAlignFinds) {
  const Strings letters = {"", "a", "b", "c", "d"};
  const Batch batch({1, 2200, 5, 1000}, kFloat, false, 2);
  const Result expected = RunOp(ctc::align::Definition(), batch.WithLabels({}));
  const Values starts = expected[ctc::align::kStarts].values();
  const Values ends = expected[ctc::align::kEnds].values();
  Values words;
  for (size_t j = 0; j < starts.size(); ++j) {
    words.insert(words.end(), {double(j), 1, starts[j], ends[j]});
  }
  for (const auto& [margin, slack] :
       {std::pair<float, int>{INFINITY, 0}, {1000, 0}, {INFINITY, 128}}) {
    const Result out =
        RunOp(Definition(),
              batch.WithFrames(WithTexts(
                  {Spell(batch.Label(0), letters)}, letters,
                  {{kClassIsWord, true}, {kMargin, margin}, {kSlack, slack}})));
    ASSERT_EQ(out.error, "");
    EXPECT_EQ(out[kWords].values(), words);
  }
}

TEST(TextAlignTest, DamagedTablesCauseNoStrayAccess) {
  const Batch batch({2, 12, 5, 0}, kFloat, false, 3);
  const Arguments arguments =
      batch.WithFrames(WithTexts({"* ab a * b", "b *"}, kPieces, {}));
  EXPECT_GT(SpoilEveryCell(Definition(), arguments,
                           {kTexts, kLetters, kPieceLimits, kPieceOrder}),
            100);
}

TEST(TextAlignTest, ADamagedFoldingCausesNoStrayAccess) {
  const auto role = [](Role role) { return double(int(role)); };
  // clang-format off
  const Tensor folding = Rows(kInt, 6, {
      0,   role(Role::kWordEnd),     0, 0,   0, 0,
      '!', role(Role::kPunctuation), 0, 0,   0, 0,
      '0', role(Role::kNumber),      0, 0,   0, 0,
      'A', role(Role::kLetter),      0, 'a', 0, 0,
      'B', role(Role::kLetter),      0, 0,   0, 0});
  // clang-format on
  const Arguments arguments =
      Batch({2, 12, 5, 0}, kFloat, false, 3)
          .WithFrames(WithTexts({"Ab, 25 7 a! *", "b-A * *"}, kPieces,
                                {{kFolding, folding}}));
  EXPECT_GT(SpoilEveryCell(Definition(), arguments,
                           {kTexts, kLetters, kPieceOrder, kFolding}),
            20);
}

}  // namespace
}  // namespace seqops::text::align
