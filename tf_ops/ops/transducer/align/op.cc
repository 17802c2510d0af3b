#include "tf_ops/ops/transducer/align/op.h"

#include <algorithm>

namespace seqops::transducer::align {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  int64_t durations;
  SEQOPS_RETURN_IF_ERROR(lattice::ExpectScores(call, shapes, durations));
  const int64_t positions = shapes.size(kPositionAxis);
  const Axis labels = Axis::Fixed(
      positions == kUnknown ? kUnknown : std::max<int64_t>(positions - 1, 0));
  shapes.Produce(kFrames, {kBatchAxis, labels});
  shapes.Produce(kLogProbs, {kBatchAxis, labels});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TransducerAlign",
      {lattice::kScores, kLogitLength, kLabelLength, lattice::kDurations},
      {kFrames, kLogProbs},
      {lattice::kModified, lattice::kSigma, lattice::kFastEmit,
       lattice::kDelayPenalty, lattice::kRefuseMarked},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  Problem problem = {ReadInputs(call, lattice::kScores),
                     call[kFrames].As<int32_t>(), call[kLogProbs].As<float>()};
  problem.refuse_marked = call[lattice::kRefuseMarked];
  return problem;
}

}  // namespace seqops::transducer::align
