#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::lattice {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  int64_t durations;
  SEQOPS_RETURN_IF_ERROR(ExpectScores(call, shapes, durations));
  return InferLattice(call, shapes, durations);
}

Status ExpectRowsAndArcs(const Call& call, ShapeInference& shapes,
                         int64_t& durations) {
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLogitLength));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLabelLength));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kDurations, {kDurationAxis}));
  durations = call[kDurations].present ? shapes.size(kDurationAxis) : 0;
  if (durations > kLongestDuration + 1) {
    return Status::Invalid("There are ", durations,
                           " durations, but the limit is ",
                           kLongestDuration + 1, ".");
  }
  if (durations > 0 && call[kModified]) {
    return Status::Invalid("With durations, the topology cannot be modified.");
  }
  for (const Attr<float>& option : {kSigma, kFastEmit, kDelayPenalty}) {
    if (call[option] >= 0 && call[option] <= kLargestOption) continue;
    return Status::Invalid(option.name, " is ", call[option],
                           ", but must be from 0 to ", kLargestOption, ".");
  }
  return {};
}

}  // namespace

Status ExpectScores(const Call& call, ShapeInference& shapes,
                    int64_t& durations) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kScores, {kBatchAxis, kTimeAxis, kPositionAxis, kColumnAxis}));
  int64_t scored;
  SEQOPS_RETURN_IF_ERROR(ExpectRowsAndArcs(call, shapes, durations));
  SEQOPS_RETURN_IF_ERROR(ExpectColumns(kScores, shapes, scored));
  if (durations == scored || durations == kUnknown || scored == kUnknown)
    return {};
  return Status::Invalid("scores has columns for ", scored,
                         " durations, but there are ", durations, ".");
}

Status InferLattice(const Call& call, ShapeInference& shapes,
                    int64_t& durations) {
  SEQOPS_RETURN_IF_ERROR(ExpectRowsAndArcs(call, shapes, durations));
  shapes.Produce(kLoss, {kBatchAxis});
  // The formula is for callers whose sizes are symbols: see seqops_plan_axes.
  const Axis columns = {
      Axis::kFixed, "2 + durations",
      durations == kUnknown ? kUnknown : kFirstDuration + durations};
  shapes.Produce(
      kOccupancy,
      {kBatchAxis, call[kSaveForGradient] ? kTimeAxis : Axis::Fixed(0),
       kPositionAxis, columns});
  return {};
}

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerLattice",
             {kScores, kLogitLength, kLabelLength, kDurations},
             {kLoss, kOccupancy},
             {kModified, kSigma, kFastEmit, kDelayPenalty, kZeroInfinity,
              kSaveForGradient, kRefuseMarked},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  Problem problem = Read(call, kScores);
  problem.refuse_marked = call[kRefuseMarked];
  return problem;
}

Problem Problem::Read(const Call& call, const Input& cells) {
  Problem problem = ReadInputs(call, cells);
  problem.zero_infinity = call[kZeroInfinity];
  problem.save_for_gradient = call[kSaveForGradient];
  problem.loss = call[kLoss].As<float>();
  problem.occupancy = call[kOccupancy].As<float>();
  return problem;
}

Problem Problem::ReadInputs(const Call& call, const Input& cells) {
  const Array& durations = call[kDurations];
  return {Grid::Read(call, cells),
          call[cells].As<double>(),
          durations.As<int32_t>(),
          durations.present ? durations.shape[0] : 0,
          call[kModified],
          /*zero_infinity=*/false,
          /*save_for_gradient=*/false,
          call[kSigma],
          call[kFastEmit],
          call[kDelayPenalty],
          /*loss=*/nullptr,
          /*occupancy=*/nullptr};
}

Status Problem::CheckFramesAndDurations() const {
  for (int64_t j = 0; j < duration_count; ++j) {
    if (LengthFits(durations[j], kLongestDuration)) continue;
    return Status::Invalid("durations: position ", j, " is ", durations[j],
                           ", but must be from 0 to ", kLongestDuration, ".");
  }
  return CheckLengths(kLogitLength.name, grid.logit_length, grid.batch,
                      grid.time.in_use(), "frames in logits");
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(CheckFramesAndDurations());
  for (int64_t row = 0; row < grid.batch; ++row) {
    SEQOPS_RETURN_IF_ERROR(grid.CheckLabelFits(row, grid.LabelsOf(row)));
  }
  for (int64_t cell = 0; refuse_marked && cell < grid.cells(); ++cell) {
    if (IsMarked(cell)) return ProbabilitiesError();
  }
  return {};
}

}  // namespace seqops::transducer::lattice
