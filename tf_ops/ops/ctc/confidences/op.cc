#include "tf_ops/ops/ctc/confidences/op.h"

namespace seqops::ctc::confidences {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLogits(call, shapes));
  SEQOPS_RETURN_IF_ERROR(BlameLayout(
      shapes.Expect(kPath, {kBatchAxis, kTimeAxis}), call[kPath], shapes));
  SEQOPS_RETURN_IF_ERROR(ExpectFrames(call, shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kStarts, {kBatchAxis, kLabelAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kEnds, {kBatchAxis, kLabelAxis}));
  shapes.Produce(kConfidences, {kBatchAxis, kLabelAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcConfidences",
             {kLogits, kLogitLength, kFrameMask, kPath, kStarts, kEnds},
             {kConfidences},
             {kTimeMajor, kBlankIndex, kRefuseProbabilities},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {FrameProblem::Read(call), call[kStarts].shape[1],
          call[kPath].AsInts(),     call[kStarts].AsInts(),
          call[kEnds].AsInts(),     call[kConfidences].As<float>()};
}

}  // namespace seqops::ctc::confidences
