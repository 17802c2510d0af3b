#include "tf_ops/ops/transducer/tile/op.h"

#include <algorithm>

namespace seqops::transducer::tile {
namespace {

constexpr Axis kCellAxis = {5, "cells"};
constexpr Axis kListAxis = Axis::NeverPadded(6, "list");
constexpr Axis kOne = Axis::Fixed(1);

Axes AxesOfScores() {
  return {kBatchAxis, kTimeAxis, kPositionAxis, kColumnAxis};
}
Axes AxesOfEncoded() { return {kBatchAxis, kTimeAxis, grid::kEncoderAxis}; }
Axes AxesOfPredicted() {
  return {kBatchAxis, kPositionAxis, grid::kPredictorAxis};
}

// Expects a [B, T, E] and a [B, V, P] input, whose cells can be numbered.
Status ExpectSides(const Input& by_frame, const Input& by_position,
                   ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(by_frame, AxesOfEncoded()));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(by_position, AxesOfPredicted()));
  double cells = 1;
  for (const Axis& axis : {kBatchAxis, kTimeAxis, kPositionAxis}) {
    cells *= std::max<int64_t>(shapes.size(axis), 1);
  }
  if (cells <= kMostElements) return {};
  return Status::Invalid(by_frame.name, " and ", by_position.name,
                         " are too large: they may make at most ",
                         kMostElements, " cells.");
}

Sizes ReadSizes(const Array& by_frame, const Array& by_position) {
  return {by_frame.shape[0], by_frame.shape[1], by_position.shape[1]};
}

}  // namespace

Cells Cells::Read(const Call& call, int64_t in_grid) {
  return {call[kCells].As<int64_t>(), call[kCells].shape[0], in_grid,
          call[kAlreadyChecked]};
}

Status Cells::Check() const {
  for (int64_t i = 0; i < size; ++i) {
    if (IsInOrder(i)) continue;
    return Status::Invalid("cells: position ", i, " is ", indices[i],
                           ", but they must ascend, stay below ", in_grid,
                           ", and come before any negative one.");
  }
  return {};
}

namespace gather {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectSides(grid::kEncoded, grid::kPredicted, shapes));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(grid::kCheckedTargets, {kBatchAxis, kPositionAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kList, {kListAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kCount, {}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kSlots, {kCellAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kGradScores, AxesOfScores()));
  shapes.Produce(kFrames, {kCellAxis, grid::kEncoderAxis});
  shapes.Produce(kPredictions, {kCellAxis, grid::kPredictorAxis});
  shapes.Produce(kFoundCells, {kCellAxis});
  shapes.Produce(kCellTargets, {kCellAxis, kOne});
  shapes.Produce(kOccupancy,
                 {kCellAxis, kOne, kOne,
                  call[kGradScores].present ? kColumnAxis : Axis::Fixed(0)});
  shapes.Produce(kGradLoss, {kCellAxis});
  return {};
}

Side ReadSide(const Array& source, const Array& gathered) {
  return {source.As<char>(), gathered.As<char>(),
          source.shape[2] * SizeOf(source.dtype)};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TransducerTile",
      {grid::kEncoded, grid::kPredicted, grid::kCheckedTargets, kList, kCount,
       kSlots, kGradScores},
      {kFrames, kPredictions, kFoundCells, kCellTargets, kOccupancy, kGradLoss},
      {},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {ReadSizes(call[grid::kEncoded], call[grid::kPredicted]),
          ReadSide(call[grid::kEncoded], call[kFrames]),
          ReadSide(call[grid::kPredicted], call[kPredictions]),
          call[grid::kCheckedTargets].As<int64_t>(),
          call[kList].As<int64_t>(),
          call[kCount].As<int64_t>(),
          call[kSlots].As<int64_t>(),
          call[kGradScores].As<double>(),
          call[kList].shape[0],
          call[kSlots].shape[0],
          call[kOccupancy].shape[3],
          call[kFoundCells].As<int64_t>(),
          call[kCellTargets].As<int32_t>(),
          call[kOccupancy].As<float>(),
          call[kGradLoss].As<float>()};
}

}  // namespace gather

namespace score {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kScores, AxesOfScores()));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kCells, {kCellAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLogits, {kCellAxis, kLogitAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kTargets, {kCellAxis, kOne}));
  shapes.Produce(kUpdatedScores, AxesOfScores());
  int64_t durations;
  SEQOPS_RETURN_IF_ERROR(ExpectColumns(kScores, shapes, durations));
  return ExpectClasses(call, shapes, durations);
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerTileScores",
             {kScores, kCells, kLogits, kTargets},
             {kUpdatedScores},
             {kBlankIndex, scores::kMarkProbabilities, kAlreadyChecked},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Array& scores = call[kScores];
  const Cells cells = Cells::Read(call, scores.Count(0, 3));
  return {Logits::Read(call, scores.shape[3] - kFirstDuration),
          scores::OneCellInEachRow(call.ExtentOf(kCellAxis.id, cells.size)),
          call[kTargets].As<int32_t>(),
          cells,
          call[scores::kMarkProbabilities],
          scores.As<double>(),
          call[kUpdatedScores].As<double>()};
}

}  // namespace score

namespace grad {
namespace {

Status Infer(const Call&, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectSides(kFrameSums, kPositionSums, shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kCells, {kCellAxis}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kGradFrames, {kCellAxis, grid::kEncoderAxis}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kGradPredictions, {kCellAxis, grid::kPredictorAxis}));
  shapes.Produce(kUpdatedFrameSums, AxesOfEncoded());
  shapes.Produce(kUpdatedPositionSums, AxesOfPredicted());
  return {};
}

Side ReadSide(const Array& sums, const Array& terms, const Array& updated) {
  return {sums.As<float>(),
          updated.As<float>(),
          sums.Count(0, 2),
          sums.shape[2],
          terms.present && terms.Count() > 0 ? terms.data : nullptr,
          terms.dtype};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerTileGrad",
             {kFrameSums, kPositionSums, kCells, kGradFrames, kGradPredictions},
             {kUpdatedFrameSums, kUpdatedPositionSums},
             {kAlreadyChecked},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Sizes sizes = ReadSizes(call[kFrameSums], call[kPositionSums]);
  return {
      sizes, Cells::Read(call, sizes.cells()),
      ReadSide(call[kFrameSums], call[kGradFrames], call[kUpdatedFrameSums]),
      ReadSide(call[kPositionSums], call[kGradPredictions],
               call[kUpdatedPositionSums])};
}

}  // namespace grad
}  // namespace seqops::transducer::tile
