#include "tf_ops/ops/text/read/op.h"

#include "tf_ops/ops/text/align/op.h"
#include "tf_ops/ops/text/search/test_tables.h"
#include "tf_ops/ops/text/spell/test_strings.h"

namespace seqops::text::read {
namespace {

using search::kPieces;

Arguments WithTables(const Batch& batch, Arguments arguments) {
  Values order = {1, 2, 3};
  std::sort(order.begin(), order.end(),
            [](size_t a, size_t b) { return kPieces[a] < kPieces[b]; });
  arguments.emplace_back(kPieceOrder, List(kInt, order));
  return batch.WithFrames(search::Tables().With(9, arguments));
}

TEST(TextReadTest, ItIsTheSearchAndTheAlignmentOfItsTexts) {
  const Batch batch({5, 40, 4, 0}, kFloat, false, 3);
  const Result out = RunOp(Definition(), WithTables(batch, {}));
  const Result searched = RunOp(search::Definition(),
                                batch.WithFrames(search::Tables().With(9, {})));
  ASSERT_EQ(out.error, "");
  EXPECT_EQ(out[search::kScores].values(), searched[search::kScores].values());
  const Values tokens = searched[search::kTokens].values();
  Strings texts;
  for (auto first = tokens.begin(); first != tokens.end(); first += 40) {
    texts.push_back(Spell({first, first + 40}, kPieces));
  }
  EXPECT_EQ(spell::TextsOf(out), texts);

  const Result aligned = RunOp(align::Definition(),
                               batch.WithFrames(WithTexts(texts, kPieces, {})));
  ASSERT_EQ(aligned.error, "");
  const std::string all =
      std::accumulate(texts.begin(), texts.end(), std::string());
  const Values found = aligned[align::kWords].values();
  Strings words;
  Values starts, ends;
  for (size_t i = 0; i < found.size() && found[i + 1] > 0; i += 4) {
    words.push_back(all.substr(found[i], found[i + 1]));
    starts.push_back(found[i + 2]);
    ends.push_back(found[i + 3]);
  }
  EXPECT_GT(words.size(), texts.size());
  EXPECT_EQ(spell::WordsOf(out), words);
  EXPECT_EQ(out[spell::kStarts].values(), starts);
  EXPECT_EQ(out[spell::kEnds].values(), ends);
}

TEST(TextReadTest, DamagedTablesCauseNoStrayAccess) {
  const Batch batch({1, 10, 4, 0}, kFloat, false, 2);
  EXPECT_GT(
      SpoilEveryCell(Definition(), WithTables(batch, {{search::kTopPaths, 3}}),
                     {kLetters, kPieceLimits, kPieceOrder}),
      20);
}

}  // namespace
}  // namespace seqops::text::read
