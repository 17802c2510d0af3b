#include "tf_ops/ops/ctc/greedy/op.h"

namespace seqops::ctc::greedy {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectFrames(call, shapes));
  shapes.Produce(kTokens, {kBatchAxis, kTimeAxis});
  shapes.Produce(kLengths, {kBatchAxis});
  shapes.Produce(kLogProbs, {kBatchAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>CtcGreedyDecode",
             {kLogits, kLogitLength, kFrameMask},
             {kTokens, kLengths, kLogProbs},
             {kTimeMajor, kBlankIndex, kRefuseProbabilities},
             Infer};
  return *op;
}

}  // namespace seqops::ctc::greedy
