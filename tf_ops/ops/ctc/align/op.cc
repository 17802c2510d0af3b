#include "tf_ops/ops/ctc/align/op.h"

namespace seqops::ctc::align {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLabels(call, shapes));
  shapes.Produce(kPath, {kBatchAxis, kTimeAxis});
  shapes.Produce(kLogProbs, {kBatchAxis});
  shapes.Produce(kStarts, {kBatchAxis, kLabelAxis});
  shapes.Produce(kEnds, {kBatchAxis, kLabelAxis});
  return {};
}

Status InferWithWildcards(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(Infer(call, shapes));
  return shapes.Expect(kWildcards, {kBatchAxis, kLabelAxis});
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcAlign",
             {kLogits, kLogitLength, kFrameMask, kLabels, kLabelLength},
             {kPath, kLogProbs, kStarts, kEnds},
             {kTimeMajor, kBlankIndex, kRefuseProbabilities, kPaddingValue},
             Infer};
  return *op;
}

const Op& DefinitionWithWildcards() {
  static const Op* const op = [] {
    Op* extended = new Op(Definition());
    extended->name = "SeqOps>CtcAlignWildcards";
    extended->inputs.push_back(kWildcards);
    extended->infer = InferWithWildcards;
    return extended;
  }();
  return *op;
}

Problem Problem::Read(const Call& call) {
  const bool has_wildcards = call.op == &DefinitionWithWildcards();
  return {LabelProblem::Read(call),
          call[kPath].As<int32_t>(),
          call[kLogProbs].As<float>(),
          call[kStarts].As<int32_t>(),
          call[kEnds].As<int32_t>(),
          has_wildcards,
          has_wildcards ? call[kWildcards].As<uint8_t>() : nullptr};
}

}  // namespace seqops::ctc::align
