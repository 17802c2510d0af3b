#include "tf_ops/ops/ctc/beam/op.h"

#include <algorithm>

#include "tf_ops/core/limits.h"

namespace seqops::ctc::beam {
namespace {

// A beam needs no more slots than there are strings of up to `time` tokens.
int64_t UsefulWidth(int64_t beam_width, int64_t time, int64_t classes) {
  if (classes <= 2) return std::min(beam_width, classes == 2 ? time + 1 : 1);
  int64_t strings = 1;
  for (int64_t t = 0; t < time && strings < beam_width; ++t) {
    strings = 1 + strings * (classes - 1);
  }
  return std::min(beam_width, strings);
}

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectFrames(call, shapes));
  const int64_t width = call[kBeamWidth], paths = call[kTopPaths];
  SEQOPS_RETURN_IF_ERROR(CheckBeam(width, paths));
  // Each frame can add a prefix for each slot, and prefixes have int32 ids.
  const int64_t time = shapes.size(kTimeAxis);
  if (UsefulWidth(width, time, shapes.size(kClassAxis)) * time >=
      kLargestIndex) {
    return Status::Invalid("beam_width is ", width, " and logits has ", time,
                           " frames, but their product must be below ",
                           kLargestIndex, ".");
  }
  shapes.Produce(kTokens, {kBatchAxis, Axis::Fixed(paths), kTimeAxis});
  shapes.Produce(kLengths, {kBatchAxis, Axis::Fixed(paths)});
  shapes.Produce(kLogProbs, {kBatchAxis, Axis::Fixed(paths)});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>CtcBeamSearchDecode",
      {kLogits, kLogitLength, kFrameMask},
      {kTokens, kLengths, kLogProbs},
      {kTimeMajor, kBlankIndex, kBeamWidth, kTopPaths, kRefuseProbabilities},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const DecodeProblem problem = DecodeProblem::Read(call);
  const Logits& logits = problem.logits;
  return {problem, UsefulWidth(call[kBeamWidth], logits.time, logits.classes),
          call[kTopPaths]};
}

}  // namespace seqops::ctc::beam
