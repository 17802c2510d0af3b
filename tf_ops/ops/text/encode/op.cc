#include "tf_ops/ops/text/encode/op.h"

namespace seqops::text::encode {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(Texts::Expect(shapes));
  const int64_t letters = shapes.size(kTextAxis),
                rows = shapes.size(kBatchAxis);
  // Each token spells a letter of its text, or a space at one of its ends.
  const int64_t spaces = rows * (1 + call[kMarksEnds]);
  const bool known = letters != kUnknown && rows != kUnknown;
  shapes.Produce(kTokens, {Axis::Fixed(known ? letters + spaces : kUnknown)});
  shapes.Produce(kLengths, {kBatchAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TextEncode",
      {kTexts, kTextLimits, kLetters, kPieceLimits, kPieceOrder},
      {kTokens, kLengths},
      {kMarksWords, kInBytes, kSplits, kFreeSpaces, kMarksEnds, kMaySkip},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {Texts::Read(call),
          call[kMarksWords],
          call[kMarksEnds],
          call[kMaySkip],
          {call[kTokens].As<int32_t>(), call[kTokens].Count()},
          call[kLengths].As<int32_t>()};
}

}  // namespace seqops::text::encode
