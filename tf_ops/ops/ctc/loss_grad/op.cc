#include "tf_ops/ops/ctc/loss_grad/op.h"

namespace seqops::ctc::loss_grad {
namespace {

constexpr Axis kColumnAxis = {4, "columns"};

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLogits(call, shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kGradLoss, {kBatchAxis}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kNormalizers, {kBatchAxis, kTimeAxis, Axis::Fixed(2)}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kClasses, {kBatchAxis, kColumnAxis}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kOccupancy, {kBatchAxis, kTimeAxis, kColumnAxis}));
  shapes.Produce(kGradLogits, LogitAxes(call));
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcLossGrad",
             {kLogits, kGradLoss, kNormalizers, kClasses, kOccupancy},
             {kGradLogits},
             {kTimeMajor, kAlreadyChecked},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {call[kGradLoss].As<float>(),  Logits::Read(call),
          call[kClasses].shape[1],      call[kNormalizers].As<float>(),
          call[kClasses].As<int32_t>(), call[kOccupancy].As<float>(),
          call[kGradLogits].data,       call[kAlreadyChecked]};
}

Status Problem::CheckValues() const {
  // With no columns there is nothing to check, and the batch of an empty array
  // may be too large to loop over.
  if (columns == 0) return {};
  for (int64_t row = 0; row < logits.batch; ++row) {
    for (int64_t k = 0; k < columns; ++k) {
      if (ClassFits(row, k)) continue;
      return Status::Invalid("classes: row ", row, ", position ", k, " is ",
                             classes[row * columns + k],
                             ", but they must ascend, below ", logits.classes,
                             ".");
    }
  }
  return {};
}

}  // namespace seqops::ctc::loss_grad
