#include "tf_ops/ops/transducer/grid/op.h"

namespace seqops::transducer::grid {
namespace {

constexpr Axis kCellAxis = {9, "cells"};

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kEncoded, {kBatchAxis, kTimeAxis, kEncoderAxis}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kPredicted, {kBatchAxis, kPositionAxis, kPredictorAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLogits, {kCellAxis, kLogitAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kFrameMask, {kBatchAxis, kTimeAxis}));
  SEQOPS_RETURN_IF_ERROR(InferRows(call, shapes));
  shapes.Produce(
      kOrder,
      {kBatchAxis, call[kFrameMask].present ? kTimeAxis : Axis::Fixed(0)});
  return {};
}

}  // namespace

Status InferRows(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLabels, {kBatchAxis, kLabelAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLabelLength));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLogitLength));
  shapes.Produce(kFrames, {kBatchAxis});
  shapes.Produce(kSizes, {kBatchAxis});
  shapes.Produce(kFoundTargets, {kBatchAxis, kPositionAxis});
  return scores::ExpectDurationCount(call, shapes);
}

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerGrid",
             {kEncoded, kPredicted, kLogits, kLabels, kLogitLength,
              kLabelLength, kFrameMask},
             {kFrames, kSizes, kFoundTargets, kOrder},
             {kBlankIndex, kPaddingValue, scores::kDurationCount},
             Infer};
  return *op;
}

Grid ReadGrid(const Call& call, const Input& by_frame,
              const Input& by_position) {
  const int64_t batch = call[by_frame].shape[0];
  return {batch,
          call.ExtentOf(kTimeAxis.id, call[by_frame].shape[1]),
          call.ExtentOf(kPositionAxis.id, call[by_position].shape[1]),
          call[kLogitLength].AsInts(),
          call[kLabelLength].AsInts(),
          call.ExtentOf(kBatchAxis.id, batch)};
}

Status CheckLabels(const Labels& labels, const Grid& grid) {
  SEQOPS_RETURN_IF_ERROR(labels.Check(grid.batch));
  for (int64_t row = 0; row < grid.batch; ++row) {
    SEQOPS_RETURN_IF_ERROR(grid.CheckLabelFits(row, labels.Find(row).size));
  }
  return {};
}

Problem Problem::Read(const Call& call) {
  Problem problem =
      Read(call, ReadGrid(call, kEncoded, kPredicted), call[kLogits].shape[1]);
  problem.has_mask = call[kFrameMask].present;
  problem.frame_mask = call[kFrameMask].As<uint8_t>();
  problem.order = call[kOrder].As<int64_t>();
  return problem;
}

Problem Problem::Read(const Call& call, const Grid& grid, int64_t width) {
  return {grid, Labels::Read(call, width - call[scores::kDurationCount]),
          call[kFrames].As<int64_t>(), call[kSizes].As<int64_t>(),
          call[kFoundTargets].As<int64_t>()};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(CheckLengths(kLogitLength.name, grid.logit_length,
                                      grid.batch, grid.time.in_use(),
                                      "frames in logits"));
  return CheckLabels(labels, grid);
}

Grid Problem::Found() const {
  Grid found = grid;
  found.logit_length = {/*present=*/true, /*is_int64=*/true, frames};
  found.label_length = {/*present=*/true, /*is_int64=*/true, sizes};
  return found;
}

}  // namespace seqops::transducer::grid
