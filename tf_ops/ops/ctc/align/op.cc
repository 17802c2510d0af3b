#include "tf_ops/ops/ctc/align/op.h"

#include "tf_ops/core/limits.h"

namespace seqops::ctc::align {
namespace {

Status InferPath(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLabels(call, shapes));
  shapes.Produce(kPath, {kBatchAxis, kTimeAxis});
  shapes.Produce(kLogProbs, {kBatchAxis});
  shapes.Produce(kStarts, {kBatchAxis, kLabelAxis});
  shapes.Produce(kEnds, {kBatchAxis, kLabelAxis});
  return {};
}

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(InferPath(call, shapes));
  const int64_t index = call[kWildcardIndex], classes = shapes.size(kClassAxis);
  if (index < -kLargestIndex || index > kLargestIndex) {
    return Status::Invalid("wildcard_index is ", index,
                           ", but must fit int32.");
  }
  if (index >= 0 && index < classes) {
    return Status::Invalid("wildcard_index is ", index,
                           ", but must lie outside the ", classes, " classes.");
  }
  return {};
}

Status InferWithWildcards(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(InferPath(call, shapes));
  return shapes.Expect(kWildcards, {kBatchAxis, kLabelAxis});
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcAlign",
             {kLogits, kLogitLength, kFrameMask, kLabels, kLabelLength},
             {kPath, kLogProbs, kStarts, kEnds},
             {kTimeMajor, kBlankIndex, kRefuseProbabilities, kPaddingValue,
              kWildcardIndex},
             Infer};
  return *op;
}

const Op& DefinitionWithWildcards() {
  static const Op* const op = [] {
    Op* extended = new Op(Definition());
    extended->name = "SeqOps>CtcAlignWildcards";
    extended->inputs.push_back(kWildcards);
    extended->attrs.pop_back();
    extended->infer = InferWithWildcards;
    return extended;
  }();
  return *op;
}

Problem Problem::Read(const Call& call) {
  const bool has_wildcards = call.op == &DefinitionWithWildcards();
  LabelProblem given = LabelProblem::Read(call);
  if (!has_wildcards) given.labels.wildcard = call[kWildcardIndex];
  return {given,
          call[kPath].As<int32_t>(),
          call[kLogProbs].As<float>(),
          call[kStarts].As<int32_t>(),
          call[kEnds].As<int32_t>(),
          has_wildcards,
          has_wildcards ? call[kWildcards].As<uint8_t>() : nullptr};
}

}  // namespace seqops::ctc::align
