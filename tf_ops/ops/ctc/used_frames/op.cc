#include "tf_ops/ops/ctc/used_frames/op.h"

namespace seqops::ctc::used_frames {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectFrames(call, shapes));
  shapes.Produce(kUsed, {kBatchAxis, kTimeAxis});
  shapes.Produce(kSpanned, {kBatchAxis, kTimeAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcUsedFrames",
             {kLogits, kLogitLength, kFrameMask},
             {kUsed, kSpanned},
             {kTimeMajor, kBlankIndex, kRefuseProbabilities},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {FrameProblem::Read(call), call[kUsed].As<bool>(),
          call[kSpanned].As<bool>()};
}

}  // namespace seqops::ctc::used_frames
