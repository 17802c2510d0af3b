#include "tf_ops/ops/beam_step/op.h"

#include "tf_ops/core/shape_inference.h"

namespace seqops::beam_step {
namespace {

constexpr Axis kBeamAxis = Axis::NeverPadded(1, "beams");
constexpr Axis kSlotAxis = Axis::NeverPadded(2, "slots");
constexpr Axis kVocabularyAxis = Axis::NeverPadded(3, "vocabulary");
constexpr Axis kEndAxis = Axis::NeverPadded(4, "end tokens");
constexpr Axis kPromptAxis = {5, "prompt"};
constexpr Axis kStepAxis = {6, "steps"};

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
  const Axes slots = {kBatchAxis, kSlotAxis};
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kLogits, {kBatchAxis, kBeamAxis, kVocabularyAxis}));
  for (const Input& input : {kStatus, kLengths, kLogProbs}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, slots));
  }
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kEndTokens, {kEndAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPrompt, {kBatchAxis, kPromptAxis}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kSequences, {kBatchAxis, kBeamAxis, kStepAxis}));
  for (const Input& input : {kMinLength, kMaxLength, kLengthPenalty}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {}));
  }
  SEQOPS_RETURN_IF_ERROR(CheckSizes(call, shapes));
  for (const Output& output : call.op->outputs) shapes.Produce(output, slots);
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

Problem Problem::Read(const Call& call) {
  const Shape& shape = call[kLogits].shape;
  const auto last_size = [&](const Input& input) {
    return call[input].present ? call[input].shape.back() : 0;
  };
  return {call[kKeepFinished],
          call[kPenalizeGenerated],
          call[kRefuseProbabilities],
          call[kDeferRefusal],
          call[kNgramSize],
          call.ExtentOf(kBatchAxis.id, shape[0]),
          shape[0],
          shape[1],
          last_size(kStatus),
          shape[2],
          last_size(kEndTokens),
          last_size(kPrompt),
          last_size(kSequences),
          call[kLogits].dtype,
          call[kLogits].data,
          call[kStatus].As<int64_t>(),
          call[kLengths].As<int64_t>(),
          call[kLogProbs].As<float>(),
          call[kEndTokens].As<int64_t>(),
          call[kPrompt].AsInts(),
          call[kSequences].AsInts(),
          call[kMinLength].As<int64_t>(),
          call[kMaxLength].As<int64_t>(),
          call[kLengthPenalty].As<float>(),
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
