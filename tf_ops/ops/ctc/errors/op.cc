#include "tf_ops/ops/ctc/errors/op.h"

#include <algorithm>

namespace seqops::ctc::errors {
namespace {

constexpr Axis kByteAxis = Axis::NeverPadded(kLabelAxis.id + 1, "bytes");

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLabels(call, shapes));
  SEQOPS_RETURN_IF_ERROR(edit_distance::Spellings::Expect(
      call, kByteAxis, kClassAxis, "labels and logits",
      std::max(shapes.size(kLabelAxis), shapes.size(kTimeAxis)), shapes));
  shapes.Produce(kDistances, {kBatchAxis});
  shapes.Produce(kReferenceUnits, {kBatchAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcErrors",
             {kLogits, kLogitLength, kFrameMask, kLabels, kLabelLength,
              kSpellings, kSpellingLimits},
             {kDistances, kReferenceUnits},
             {kTimeMajor, kBlankIndex, kSeparator, kRefuseProbabilities,
              kPaddingValue, kLongestSpelling},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {LabelProblem::Read(call), call[kSeparator],
          call[kDistances].As<int32_t>(), call[kReferenceUnits].As<int32_t>(),
          edit_distance::Spellings::Read(call)};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(spellings.Check());
  return LabelProblem::CheckValues();
}

}  // namespace seqops::ctc::errors
