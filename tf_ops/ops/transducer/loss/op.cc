#include "tf_ops/ops/transducer/loss/op.h"

#include "tf_ops/ops/transducer/grid/op.h"

namespace seqops::transducer::loss {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kLogits, {kBatchAxis, kTimeAxis, kPositionAxis, kLogitAxis}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kLabels, {kBatchAxis, grid::kLabelAxis}));
  int64_t durations;
  SEQOPS_RETURN_IF_ERROR(lattice::InferLattice(call, shapes, durations));
  shapes.Produce(kFoundTargets, {kBatchAxis, kPositionAxis});
  return ExpectClasses(call, shapes, durations);
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TransducerLoss",
      {kLogits, kLabels, kLogitLength, kLabelLength, lattice::kDurations},
      {lattice::kLoss, lattice::kOccupancy, kFoundTargets},
      {kBlankIndex, kPaddingValue, lattice::kModified, lattice::kSigma,
       lattice::kFastEmit, lattice::kDelayPenalty, kZeroInfinity,
       kSaveForGradient, kRefuseProbabilities},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const lattice::Problem paths = lattice::Problem::Read(call, kLogits);
  const Logits logits = Logits::Read(call, paths.duration_count);
  return {paths, logits, Labels::Read(call, logits.classes),
          call[kRefuseProbabilities], call[kFoundTargets].As<int32_t>()};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(paths.CheckFramesAndDurations());
  return grid::CheckLabels(labels, paths.grid);
}

lattice::Problem Problem::Solving(const int64_t* label_sizes,
                                  const double* scores) const {
  lattice::Problem step = paths;
  step.grid.label_length = {/*present=*/true, /*is_int64=*/true, label_sizes};
  step.scores = scores;
  return step;
}

}  // namespace seqops::transducer::loss
