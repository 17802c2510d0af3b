#include "tf_ops/ops/transducer/common/cells.h"

namespace seqops::transducer {

Status ExpectClasses(const Call& call, const ShapeInference& shapes,
                     int64_t durations) {
  const int64_t width = shapes.size(kLogitAxis);
  if (width == kUnknown || durations == kUnknown) return {};
  if (width > kLargestIndex) {
    return Status::Invalid("logits may have at most ", kLargestIndex,
                           " classes, but has ", width, ".");
  }
  if (durations > 0 && width <= durations) {
    return Status::Invalid("logits has ", width,
                           " values for each cell, but needs the classes and "
                           "then one for each of ",
                           durations, " durations.");
  }
  return ExpectBlank(call, width - durations);
}

Status ExpectColumns(const Input& input, const ShapeInference& shapes,
                     int64_t& durations) {
  const int64_t columns = shapes.size(kColumnAxis);
  durations = columns == kUnknown ? kUnknown : columns - kFirstDuration;
  if (columns == kUnknown || durations >= 0) return {};
  return Status::Invalid(
      input.name,
      " must have a column for the blank and one for the label, but has ",
      columns, ".");
}

Logits Logits::Read(const Call& call, int64_t durations, const Input& input) {
  const Array& logits = call[input];
  const int64_t classes = logits.shape.back() - durations;
  return {logits.data, logits.dtype, classes, durations,
          ReadBlank(call, classes)};
}

Status Logits::CheckTargets(const int32_t* targets, int64_t count,
                            int64_t positions) const {
  for (int64_t i = 0; i < count; ++i) {
    if (targets[i] < classes) continue;
    return Status::Invalid("targets: row ", i / positions, ", position ",
                           i % positions, " is ", targets[i],
                           ", but logits has only ", classes, " classes.");
  }
  return {};
}

Grid Grid::Read(const Call& call, const Input& cells) {
  const Shape& shape = call[cells].shape;
  return {shape[0],
          call.ExtentOf(kTimeAxis.id, shape[1]),
          call.ExtentOf(kPositionAxis.id, shape[2]),
          call[kLogitLength].AsInts(),
          call[kLabelLength].AsInts(),
          call.ExtentOf(kBatchAxis.id, shape[0])};
}

Status Grid::CheckLabelFits(int64_t row, int64_t size) const {
  if (LengthFits(size, positions.in_use() - 1)) return {};
  return Status::Invalid("labels: row ", row, " is ", size,
                         " long, but there are only ", positions.in_use(),
                         " positions. The predictor needs one more than the "
                         "labels, for the start.");
}

}  // namespace seqops::transducer
