#include "tf_ops/ops/ctc/loss/op.h"

namespace seqops::ctc::loss {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLabels(call, shapes));
  const bool save = call[kSaveForGradient];
  const int64_t most_columns = MostColumns(
      shapes.size(kTimeAxis), shapes.size(kClassAxis), shapes.size(kLabelAxis));
  const Axis time = save ? kTimeAxis : Axis::Fixed(0);
  // The formula is for callers whose sizes are symbols: see seqops_plan_axes.
  const Axis columns = {Axis::kFixed, "min(classes, time + 1, label + 1)",
                        save ? most_columns : 0};
  shapes.Produce(kLoss, {kBatchAxis});
  shapes.Produce(kNormalizers, {kBatchAxis, time, Axis::Fixed(2)});
  shapes.Produce(kClasses, {kBatchAxis, columns});
  shapes.Produce(kOccupancy, {kBatchAxis, time, columns});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcLoss",
             {kLogits, kLogitLength, kFrameMask, kLabels, kLabelLength},
             {kLoss, kNormalizers, kClasses, kOccupancy},
             {kTimeMajor, kBlankIndex, kZeroInfinity, kSaveForGradient,
              kRefuseProbabilities, kPaddingValue},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {LabelProblem::Read(call),       call[kZeroInfinity],
          call[kSaveForGradient],         call[kLoss].As<float>(),
          call[kNormalizers].As<float>(), call[kClasses].As<int32_t>(),
          call[kOccupancy].As<float>()};
}

}  // namespace seqops::ctc::loss
