#include "tf_ops/ops/beam_step/op.h"

namespace seqops::beam_step {
namespace {

constexpr Axis kBeamAxis = Axis::NeverPadded(1, "beams");
constexpr Axis kVocabularyAxis = Axis::NeverPadded(3, "vocabulary");
constexpr Axis kEndAxis = Axis::NeverPadded(4, "end tokens");
constexpr Axis kPromptAxis = {5, "prompt"};
constexpr Axis kStepAxis = {6, "steps"};

int64_t LastSize(const Array& array) {
  return array.present ? array.shape.back() : 0;
}

Status CheckSizes(const Call& call, const ShapeInference& shapes) {
  const int64_t width = shapes.size(kBeamAxis), slots = shapes.size(kSlotAxis);
  if (width > kLargestBeamWidth) {
    return Status::Invalid("logits may have at most ", kLargestBeamWidth,
                           " beams.");
  }
  const int64_t expected = call[kKeepFinished] ? 2 * width : width;
  if (width != kUnknown && slots != kUnknown && slots != expected) {
    return Status::Invalid("status has ", slots, " slots, but ", width,
                           " beams need ", expected, ".");
  }
  if (shapes.size(kVocabularyAxis) > kLargestIndex) {
    return Status::Invalid("logits may have at most ", kLargestIndex,
                           " tokens.");
  }
  if (call[kNgramSize] < 0) {
    return Status::Invalid("no_repeat_ngram_size is ", call[kNgramSize],
                           ", but may not be negative.");
  }
  return {};
}

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kLogits, {kBatchAxis, kBeamAxis, kVocabularyAxis}));
  SEQOPS_RETURN_IF_ERROR(ExpectSlots(shapes));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kSequences, {kBatchAxis, kBeamAxis, kStepAxis}));
  for (const Input& input : {kMinLength, kMaxLength}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {}));
  }
  SEQOPS_RETURN_IF_ERROR(CheckSizes(call, shapes));
  for (const Output& output : call.op->outputs) {
    shapes.Produce(output, {kBatchAxis, kSlotAxis});
  }
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>BeamStep",
             {kLogits, kStatus, kLengths, kLogProbs, kEndTokens, kPrompt,
              kSequences, kMinLength, kMaxLength, kLengthPenalty},
             {kTokens, kParents, kNextStatus, kNextLengths, kNextLogProbs},
             {kKeepFinished, kNgramSize, kPenalizeGenerated,
              kRefuseProbabilities, kDeferRefusal},
             Infer};
  return *op;
}

Status ExpectSlots(ShapeInference& shapes) {
  for (const Input& input : {kStatus, kLengths, kLogProbs}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {kBatchAxis, kSlotAxis}));
  }
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kEndTokens, {kEndAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPrompt, {kBatchAxis, kPromptAxis}));
  return shapes.Expect(kLengthPenalty, {});
}

Status ExpectBeamWidth(const Call& call, const ShapeInference& shapes) {
  const int64_t width = call[kBeamWidth], slots = shapes.size(kSlotAxis);
  if (width < 1 || width > kLargestBeamWidth) {
    return Status::Invalid("beam_width is ", width, ", but must be from 1 to ",
                           kLargestBeamWidth, ".");
  }
  if (slots == kUnknown || slots == width || slots == 2 * width) return {};
  return Status::Invalid("status has ", slots, " slots, but ", width,
                         " beams need as many or twice as many.");
}

Slots Slots::Read(const Call& call, int64_t width) {
  const Shape& shape = call[kStatus].shape;
  return {call[kPenalizeGenerated],
          call.ExtentOf(kBatchAxis.id, shape[0]),
          shape[0],
          width,
          shape[1],
          LastSize(call[kEndTokens]),
          LastSize(call[kPrompt]),
          call[kStatus].As<int64_t>(),
          call[kLengths].As<int64_t>(),
          call[kLogProbs].As<float>(),
          call[kEndTokens].As<int64_t>(),
          call[kPrompt].AsInts(),
          call[kLengthPenalty].As<float>()};
}

Problem Problem::Read(const Call& call) {
  const Array& logits = call[kLogits];
  return {Slots::Read(call, logits.shape[1]),
          call[kKeepFinished],
          call[kRefuseProbabilities],
          call[kDeferRefusal],
          call[kNgramSize],
          logits.shape[2],
          LastSize(call[kSequences]),
          logits.dtype,
          logits.data,
          call[kSequences].AsInts(),
          call[kMinLength].As<int64_t>(),
          call[kMaxLength].As<int64_t>(),
          call[kTokens].As<int64_t>(),
          call[kParents].As<int64_t>(),
          call[kNextStatus].As<int64_t>(),
          call[kNextLengths].As<int64_t>(),
          call[kNextLogProbs].As<float>()};
}

Status Problem::CheckValues() const {
  return refuse_probabilities ? RefuseProbabilities(FreeBeams(*this))
                              : Status();
}

}  // namespace seqops::beam_step
