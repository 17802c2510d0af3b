#include "tf_ops/ops/transducer/loss_grad/op.h"

namespace seqops::transducer::loss_grad {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  const Axes axes = {kBatchAxis, kTimeAxis, kPositionAxis, kLogitAxis};
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLogits, axes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kGradLoss, {kBatchAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kOccupancy, {kBatchAxis, kTimeAxis, kPositionAxis, kColumnAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kTargets, {kBatchAxis, kPositionAxis}));
  shapes.Produce(kGradLogits, axes);
  int64_t durations;
  SEQOPS_RETURN_IF_ERROR(ExpectColumns(kOccupancy, shapes, durations));
  return ExpectClasses(call, shapes, durations);
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{"SeqOps>TransducerLossGrad",
                                     {kLogits, kGradLoss, kOccupancy, kTargets},
                                     {kGradLogits},
                                     {kBlankIndex, kAlreadyChecked},
                                     Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Shape& shape = call[kOccupancy].shape;
  return {Logits::Read(call, shape[3] - kFirstDuration),
          shape[0],
          shape[1],
          shape[2],
          call[kGradLoss].As<float>(),
          call[kTargets].As<int32_t>(),
          call[kOccupancy].As<float>(),
          call[kGradLogits].data,
          call[kAlreadyChecked]};
}

}  // namespace seqops::transducer::loss_grad
