#include "tf_ops/ops/beam_results/op.h"

#include "tf_ops/core/shape_inference.h"

namespace seqops::beam_results {
namespace {

constexpr Axis kTimeAxis = Axis::NeverPadded(1, "time");

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(beam_step::ExpectSlots(shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kHistory, {kTimeAxis, kBatchAxis, beam_step::kSlotAxis, Axis::Fixed(2)}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kSteps, {}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kVocabulary, {}));
  SEQOPS_RETURN_IF_ERROR(beam_step::ExpectBeamWidth(call, shapes));
  const Axis beams = Axis::Fixed(call[beam_step::kBeamWidth]);
  shapes.Produce(kTokens, {kBatchAxis, beams, kTimeAxis});
  for (const Output& output : {kBeamLengths, kScores, kSlots}) {
    shapes.Produce(output, {kBatchAxis, beams});
  }
  return {};
}

Status OutsideVocabulary(const Problem& problem, const char* what,
                         int64_t token) {
  return Status::Invalid(what, token, ", but step_fn gives ",
                         *problem.vocabulary, " logits a beam.");
}

Status CheckPrompt(const Problem& problem, int64_t i) {
  const auto refuse = [&](const auto&... reason) {
    return Status::Invalid("prompt: row ", i / problem.prompt_size,
                           ", position ", i % problem.prompt_size, " is ",
                           problem.prompt[i], ", but ", reason...);
  };
  switch (problem.FaultInPrompt(i)) {
    case PromptFault::kNoToken:
      return refuse("must be a token, or -1 for padding.");
    case PromptFault::kAfterPadding:
      return refuse("follows padding. Pad each row at its end.");
    case PromptFault::kTooLate:
      return refuse("max_length, which counts the prompt, is ", problem.time,
                    ".");
    case PromptFault::kUnknown:
      return OutsideVocabulary(problem, "prompt has ", problem.prompt[i]);
    default:
      return {};
  }
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>BeamResults",
             {beam_step::kStatus, beam_step::kLengths, beam_step::kLogProbs,
              beam_step::kEndTokens, beam_step::kPrompt,
              beam_step::kLengthPenalty, kHistory, kSteps, kVocabulary},
             {kTokens, kBeamLengths, kScores, kSlots},
             {beam_step::kBeamWidth, beam_step::kPenalizeGenerated},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {Slots::Read(call, call[beam_step::kBeamWidth]),
          call[kHistory].shape[0],
          call[kHistory].As<int64_t>(),
          call[kSteps].AsInts(),
          call[kVocabulary].As<int64_t>(),
          call[kTokens].As<int64_t>(),
          call[kBeamLengths].As<int32_t>(),
          call[kScores].As<float>(),
          call[kSlots].As<int64_t>()};
}

Status Problem::CheckValues() const {
  for (int64_t row = 0; row < batch; ++row) {
    if (IsRefused(row)) return ProbabilitiesError();
  }
  if (HasBadPenalty()) {
    return Status::Invalid("length_penalty must be finite, but is ",
                           *length_penalty, ".");
  }
  for (int64_t i = 0; i < end_count; ++i) {
    if (!IsBadEnd(i)) continue;
    return OutsideVocabulary(*this, "end_token is ", end_tokens[i]);
  }
  if (*vocabulary <= 0) {
    return Status::Invalid("step_fn gives no logits.");
  }
  for (int64_t i = 0; i < batch * prompt_size; ++i) {
    SEQOPS_RETURN_IF_ERROR(CheckPrompt(*this, i));
  }
  return {};
}

}  // namespace seqops::beam_results
