// Python's tests compare streams with whole calls. These are for the
// sanitisers.

#include "tf_ops/ops/text/stream/op.h"

#include <cstring>

#include "tf_ops/ops/text/search/test_tables.h"

namespace seqops::text::stream {
namespace {

Arguments Chunk(search::Tables& tables, const Values& state, bool last,
                bool has_lexicon = false) {
  Arguments arguments =
      tables.With(9, {{search::kBeamWidth, 4},
                      {kHasLexicon, has_lexicon},
                      {kLongestWord, 2},
                      {kState, List(kInt, state)},
                      {kLast, Tensor(DType::kBool, {}, {1.0 * last})},
                      {kPieceOrder, List(kInt, {1, 2, 3})}});
  return Batch({1, 12, 4, 0}, kFloat, false, 8).WithFrames(arguments);
}

TEST(TextAdvanceTest, OneLastChunkHasTheScoreOfTheSearch) {
  search::Tables tables;
  const Result streamed = RunOp(Definition(), Chunk(tables, {}, /*last=*/true));
  const Result whole =
      RunOp(search::Definition(),
            Batch({1, 12, 4, 0}, kFloat, false, 8)
                .WithFrames(tables.With(9, {{search::kBeamWidth, 4}})));
  ASSERT_EQ(streamed.error, "");
  EXPECT_TRUE(AllClose(streamed[kScore].values(),
                       whole[search::kScores].values(), 1e-6, 0));
  EXPECT_EQ(streamed[kNextState].values(), Values());
}

// A client can give a changed state the right checksum.
void ForgeEveryCell(bool has_lexicon) {
  search::Tables tables;
  const Arguments first = Chunk(tables, {}, /*last=*/false, has_lexicon);
  const Call call = testing::MakeCall(Definition(), first);
  const Values sound = RunOp(Definition(), first)[kNextState].values();
  int refused = 0, accepted = 0;
  for (size_t cell = 0; cell + 2 < sound.size(); ++cell) {
    for (const int32_t odd : {INT32_MIN, -2, 0, 3, INT32_MAX}) {
      std::vector<int32_t> cells(sound.begin(), sound.end());
      cells[cell] = odd;
      const int64_t body = cells.size() - 2;
      const uint64_t checksum =
          ChecksumOf(FingerprintOf(call), {cells.data(), body});
      std::memcpy(&cells[body], &checksum, sizeof(checksum));
      for (const bool last : {false, true}) {
        const Result out = RunOp(
            Definition(),
            Chunk(tables, {cells.begin(), cells.end()}, last, has_lexicon));
        ++(out.error.empty() ? accepted : refused);
      }
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_GT(accepted, 100);
}

TEST(TextAdvanceTest, AForgedStateCausesNoStrayAccess) {
  ForgeEveryCell(/*has_lexicon=*/false);
  ForgeEveryCell(/*has_lexicon=*/true);
}

}  // namespace
}  // namespace seqops::text::stream
