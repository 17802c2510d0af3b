// Python's tests compare whole streams with one call. These take one beam
// through both ops, for the sanitisers.

#include "tf_ops/ops/text/transducer_stream/op.h"

#include "tf_ops/ops/text/common/test_texts.h"

namespace seqops::text::transducer_stream {
namespace {

const Strings kPieces = {"", " a", " b", "c"};

// Two hypotheses differ in their first word, which began in frame 0.
Arguments Beam(double elapsed) {
  const auto of_slots = [](DType dtype, const Values& values) {
    return Tensor(dtype, {1, 2}, values);
  };
  // clang-format off
  const Values steps = {1, 2, 1, -1,   0, 5, 9, -1,   1, 6, 10, -1,   0, 0, 0, -1,
                        2, 3, 2,  1,   0, 1, 5,  9,   1, 2,  6, 10,   0, 0, 0,  0};
  // clang-format on
  return WithPieces(kPieces,
                    {{kHotwords.in(), List(kInt, {'a'})},
                     {kProgress.in(), List(kInt, {0, 0, 0, 0})},
                     {kElapsed.in(), List(kInt, {elapsed})},
                     {kAhead.in(), of_slots(kInt, {0, 1})},
                     {kScores.in(), of_slots(DType::kFloat64, {-1, -2})},
                     {kKeys.in(), of_slots(DType::kInt64, {7, 8})},
                     {kSteps.in(), Tensor(kInt, {1, 2, 4, 4}, steps)},
                     {kNotes.in(), Tensor(kInt, {1, 2, 1}, {5, 6})},
                     {kMemory.in(), List(kInt, {3, 4})},
                     {hand_out::kTerms, of_slots(DType::kFloat64, {0, 0})},
                     {hand_out::kResults, of_slots(DType::kFloat64, {-1, -2})},
                     {stream::kLast, Tensor(DType::kBool, {}, {0})}});
}

Result Resume(const Result& handed_out, int64_t fingerprint = 0) {
  return RunOp(
      resume::Definition(),
      {{stream::kState, List(kInt, handed_out[stream::kNextState].values())},
       {resume::kFirstMemory, List(kInt, {0, 0})},
       {resume::kSlotCount, 2},
       {kFingerprint, fingerprint}});
}

TEST(TransducerStreamTest, ARecentDoubtKeepsAllWords) {
  const Result out = RunOp(hand_out::Definition(), Beam(/*elapsed=*/20));
  ASSERT_EQ(out.error, "");
  EXPECT_EQ(out[stream::kStarts].values(), Values());
  const Result next = Resume(out);
  ASSERT_EQ(next.error, "");
  EXPECT_EQ(next[kSteps.out()].array().shape, Shape({1, 2, 4, 4}));
  EXPECT_EQ(next[kHotwords.out()].values(), Values({'a'}));
  EXPECT_EQ(next[kKeys.out()].values(), Values({7, 8}));
  EXPECT_EQ(next[kNotes.out()].values(), Values({5, 6}));
  EXPECT_EQ(next[kMemory.out()].values(), Values({3, 4}));
  EXPECT_NE(Resume(out, /*fingerprint=*/1).error, "");
}

TEST(TransducerStreamTest, AnOldDoubtIsSettledAndBothGoOn) {
  const Result out = RunOp(hand_out::Definition(), Beam(/*elapsed=*/200));
  ASSERT_EQ(out.error, "");
  EXPECT_EQ(out[stream::kStarts].values(), Values({0, 5}));
  const Result next = Resume(out);
  EXPECT_EQ(next[kScores.out()].values(), Values({-1, -2}));
  const Values each = {2, 1, 5, 9, 6, 10, 0, 0};
  Values both = each;
  both.insert(both.end(), each.begin(), each.end());
  EXPECT_EQ(next[kSteps.out()].values(), both);
}

TEST(TransducerStreamTest, DamagedArgumentsCauseNoStrayAccess) {
  EXPECT_GT(SpoilEveryCell(hand_out::Definition(), Beam(/*elapsed=*/200),
                           {kProgress.in(), kElapsed.in(), kScores.in(),
                            kSteps.in(), hand_out::kTerms, kPieceLimits}),
            20);
}

}  // namespace
}  // namespace seqops::text::transducer_stream
