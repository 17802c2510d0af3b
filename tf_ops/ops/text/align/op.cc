#include "tf_ops/ops/text/align/op.h"

namespace seqops::text::align {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ctc::ExpectFrames(call, shapes));
  SEQOPS_RETURN_IF_ERROR(Texts::Expect(shapes));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<Character>(
      shapes, kFolding, Axis::NeverPadded(kPieceAxis.id + 1, "rows")));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kPunctuation, {Axis::NeverPadded(kPieceAxis.id + 2, "marks")}));
  if (!(call[kMargin] > 0)) {
    return Status::Invalid("margin is ", call[kMargin],
                           ", but must be above 0.");
  }
  shapes.Produce(kLogProbs, {kBatchAxis});
  shapes.Produce(kWordCounts, {kBatchAxis});
  shapes.Produce(kWords, {kTextAxis, Axis::Fixed(sizeof(Word) / 4)});
  shapes.Produce(kConfidences, {kTextAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TextAlign",
             {ctc::kLogits, kLogitLength, ctc::kFrameMask, kTexts, kTextLimits,
              kLetters, kPieceLimits, kPieceOrder, kFolding, kPunctuation},
             {kLogProbs, kWordCounts, kWords, kConfidences},
             {ctc::kTimeMajor, kBlankIndex, kClassIsWord, kMargin,
              kRefuseProbabilities, kInBytes, kSplits, kFreeSpaces,
              kNeedsLogProbs, kSlack},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const int64_t letters = call[kTexts].shape[0];
  return {
      {FrameProblem::Read(call), Texts::Read(call), call[kClassIsWord],
       RowsOf<Character>(call[kFolding]), RowsOf<int32_t>(call[kPunctuation]),
       call[kMargin], call[kSlack], call[kNeedsLogProbs]},
      call[kLogProbs].As<float>(),
      call[kWordCounts].As<int64_t>(),
      {call[kWords].As<Word>(), letters},
      {call[kConfidences].As<float>(), letters}};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(FrameProblem::CheckValues());
  return texts.CheckValues();
}

}  // namespace seqops::text::align
