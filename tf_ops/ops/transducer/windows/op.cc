#include "tf_ops/ops/transducer/windows/op.h"

namespace seqops::transducer::windows {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  const int64_t size = call[kWindowSize];
  if (size < 1 || size > kLargestIndex / 2) {
    return Status::Invalid("window_size is ", size, ", but must be from 1 to ",
                           kLargestIndex / 2, ".");
  }
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kOccupancy, {kBatchAxis, kTimeAxis, kPositionAxis, kColumnAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLogitLength));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLabelLength));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(lattice::kDurations, {lattice::kDurationAxis}));
  shapes.Produce(kWindows, {kBatchAxis, kTimeAxis, Axis::Fixed(size)});
  int64_t durations;
  return ExpectColumns(kOccupancy, shapes, durations);
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerWindows",
             {kOccupancy, kLogitLength, kLabelLength, lattice::kDurations},
             {kWindows},
             {kWindowSize, lattice::kModified, lattice::kFastEmit},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Array& durations = call[lattice::kDurations];
  return {Grid::Read(call, kOccupancy),
          call[kOccupancy].As<float>(),
          call[kOccupancy].shape[3],
          durations.As<int32_t>(),
          durations.present ? durations.shape[0] : 0,
          call[lattice::kModified],
          call[lattice::kFastEmit],
          call[kWindowSize],
          call[kWindows].As<int32_t>()};
}

}  // namespace seqops::transducer::windows
