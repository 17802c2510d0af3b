#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::spell {
namespace {

constexpr Axis kTokenAxis = Axis::NeverPadded(kFirstFreeAxis, "length");
constexpr Axis kMarkAxis = Axis::NeverPadded(kFirstFreeAxis + 1, "marks");

Status Infer(const Call& call, ShapeInference& shapes) {
  for (const Input& input :
       {kTokens, kTokenStarts, kTokenEnds, kTokenProbabilities}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {kBatchAxis, kTokenAxis}));
  }
  const bool has_times = call[kTokenStarts].present;
  if (call[kTokenEnds].present != has_times ||
      call[kTokenProbabilities].present != has_times) {
    return Status::Invalid(
        "Give all of token_starts, token_ends and token_probabilities, or "
        "none.");
  }
  SEQOPS_RETURN_IF_ERROR(Vocabulary::Expect(shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPunctuation, {kMarkAxis}));
  ProduceTranscripts(shapes.size(kBatchAxis), shapes);
  return {};
}

}  // namespace

std::vector<Output> TranscriptOutputs() {
  return {kTextCodes,  kTextOffsets, kWordCodes, kWordOffsets,
          kFirstWords, kStarts,      kEnds,      kConfidences};
}

void ProduceTranscripts(int64_t texts, ShapeInference& shapes) {
  for (const Output& output :
       {kTextCodes, kWordCodes, kWordOffsets, kStarts, kEnds, kConfidences}) {
    shapes.Produce(output, {Axis::FoundByKernel()});
  }
  for (const Output& output : {kTextOffsets, kFirstWords}) {
    shapes.Produce(output,
                   {Axis::Fixed(texts == kUnknown ? texts : texts + 1)});
  }
}

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TextSpell",
             {kTokens, kLetters, kPieceLimits, kPunctuation, kTokenStarts,
              kTokenEnds, kTokenProbabilities},
             TranscriptOutputs(),
             {kInBytes, kSplits, kClassIsWord, kFindsWords},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Array& tokens = call[kTokens];
  return {&call,
          tokens.shape[0],
          tokens.shape[1],
          tokens.AsInts(),
          call[kTokenStarts].As<const int32_t>(),
          call[kTokenEnds].As<const int32_t>(),
          call[kTokenProbabilities].As<const float>(),
          call[kTokenStarts].present,
          {Vocabulary::Read(call), call[kClassIsWord],
           RowsOf<int32_t>(call[kPunctuation])},
          call[kFindsWords]};
}

Status Problem::CheckValues() const {
  const Vocabulary& vocabulary = wording.vocabulary;
  for (int64_t i = 0; i < batch * width; ++i) {
    if (tokens[i] < vocabulary.classes()) continue;
    return Status::Invalid("tokens: row ", i / width, ", position ", i % width,
                           " is ", tokens[i], ", but the vocabulary has only ",
                           vocabulary.classes(), " classes.");
  }
  return vocabulary.CheckValues();
}

}  // namespace seqops::text::spell
