#include "tf_ops/ops/ctc/errors/op.h"

#include "tf_ops/core/limits.h"

namespace seqops::ctc::errors {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLabels(call, shapes));
  if (shapes.size(kLabelAxis) > kLargestIndex) {
    return Status::Invalid("labels may have at most ", kLargestIndex,
                           " entries in a row.");
  }
  shapes.Produce(kDistances, {kBatchAxis});
  shapes.Produce(kReferenceUnits, {kBatchAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcErrors",
             {kLogits, kLogitLength, kFrameMask, kLabels, kLabelLength},
             {kDistances, kReferenceUnits},
             {kTimeMajor, kBlankIndex, kSeparator, kRefuseProbabilities,
              kPaddingValue},
             Infer};
  return *op;
}

}  // namespace seqops::ctc::errors
