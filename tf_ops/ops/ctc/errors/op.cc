#include "tf_ops/ops/ctc/errors/op.h"

#include <algorithm>

#include "tf_ops/core/limits.h"

namespace seqops::ctc::errors {
namespace {

constexpr Axis kByteAxis = Axis::NeverPadded(kLabelAxis.id + 1, "bytes");

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLabels(call, shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kSpellings, {kByteAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kSpellingLimits, {kClassAxis}));
  const int64_t longest = call[kLongestSpelling];
  if (call[kSpellings].present != call[kSpellingLimits].present ||
      longest < 1) {
    return Status::Invalid(
        "spellings need spelling_limits, and a longest_spelling of 1 or more.");
  }
  if (std::max(shapes.size(kLabelAxis), shapes.size(kTimeAxis)) >
      kLargestIndex / longest) {
    return Status::Invalid("labels and logits may have at most ",
                           kLargestIndex / longest, " entries in a row.");
  }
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
  const auto size_of = [&](const Input& input) {
    return call[input].present ? call[input].shape[0] : 0;
  };
  return {LabelProblem::Read(call),
          call[kSeparator],
          call[kDistances].As<int32_t>(),
          call[kReferenceUnits].As<int32_t>(),
          call[kSpellings].present,
          call[kSpellings].As<int32_t>(),
          call[kSpellingLimits].As<int32_t>(),
          size_of(kSpellings),
          size_of(kSpellingLimits),
          call[kLongestSpelling]};
}

Status Problem::CheckValues() const {
  for (int64_t c = 0; c < limit_count; ++c) {
    if (SpellingFits(c)) continue;
    return Status::Invalid(
        "spelling_limits must rise within spellings, by at most "
        "longest_spelling.");
  }
  return LabelProblem::CheckValues();
}

}  // namespace seqops::ctc::errors
