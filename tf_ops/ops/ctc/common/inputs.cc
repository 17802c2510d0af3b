#include "tf_ops/ops/ctc/common/inputs.h"

#include <algorithm>

#include "tf_ops/core/limits.h"

namespace seqops::ctc {
namespace {

// Adds the likely cause to an error if `input` would fit transposed logits.
Status BlameLayout(Status status, const Array& input,
                   const ShapeInference& shapes) {
  if (status.ok() || input.rank() == 0 || input.shape[0] == kUnknown ||
      input.shape[0] != shapes.size(kTimeAxis) ||
      input.shape[0] == shapes.size(kBatchAxis)) {
    return status;
  }
  return Status::Invalid(status.message(),
                         " Swapping the batch and time of logits would fit: "
                         "check logits_time_major.");
}

Status BadLabel(const LabelProblem& problem, int64_t row, int64_t index) {
  const int64_t value = problem.labels[index];
  const std::string where = Concat("labels: row ", row, ", position ",
                                   index - row * problem.max_labels, " is ");
  const char* place = problem.label_length.present ? "inside the label's length"
                                                   : "between two labels";
  if (value >= 0 && value == problem.padding_value) {
    return Status::Invalid(
        where, value, ", which is padding_value, ", place,
        ". If labels use that class, pad with another value.");
  }
  if (value >= problem.logits.classes) {
    return Status::Invalid(where, value, ", but logits has only ",
                           problem.logits.classes,
                           " classes, and that count includes the blank. If it "
                           "marks padding, give it as padding_value.");
  }
  if (value == problem.blank) {
    return Status::Invalid(where, value, ", which is the blank, ", place,
                           ". If labels use that class, set blank_index to "
                           "another (-1 is the last).");
  }
  return Status::Invalid(where, value,
                         ", which is negative and so is padding, ", place, ".");
}

}  // namespace

Axes LogitAxes(const Call& call) {
  return call[kTimeMajor] ? Axes{kTimeAxis, kBatchAxis, kClassAxis}
                          : Axes{kBatchAxis, kTimeAxis, kClassAxis};
}

Status ExpectLogits(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLogits, LogitAxes(call)));
  if (std::max(shapes.size(kTimeAxis), shapes.size(kClassAxis)) >
      kLargestIndex) {
    return Status::Invalid("logits ", ToString(call[kLogits].shape),
                           " may have at most ", kLargestIndex,
                           " frames and as many classes.");
  }
  return {};
}

Status ExpectFrames(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectLogits(call, shapes));
  const int64_t classes = shapes.size(kClassAxis);
  const int64_t blank = call[kBlankIndex];
  // The usual indices, 0 and -1, stay valid with no classes at all.
  const int64_t limit = std::max<int64_t>(classes, 1);
  if (classes != kUnknown && (blank < -limit || blank >= limit)) {
    return Status::Invalid("blank_index is ", blank, ", but logits has ",
                           classes, " classes.");
  }
  SEQOPS_RETURN_IF_ERROR(BlameLayout(shapes.ExpectLengths(kLogitLength),
                                     call[kLogitLength], shapes));
  return BlameLayout(shapes.Expect(kFrameMask, {kBatchAxis, kTimeAxis}),
                     call[kFrameMask], shapes);
}

Status ExpectLabels(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectFrames(call, shapes));
  SEQOPS_RETURN_IF_ERROR(BlameLayout(
      shapes.Expect(kLabels, {kBatchAxis, kLabelAxis}), call[kLabels], shapes));
  return shapes.ExpectLengths(kLabelLength);
}

int64_t MostColumns(int64_t time, int64_t classes, int64_t max_labels) {
  if (std::min({time, classes, max_labels}) == kUnknown) return kUnknown;
  // A label that has an alignment is no longer than the logits.
  return std::min(classes, std::min(max_labels, time) + 1);
}

Logits Logits::Read(const Call& call) {
  const Array& logits = call[kLogits];
  const bool time_major = call[kTimeMajor];
  return {logits.data,
          logits.dtype,
          time_major,
          logits.shape[time_major ? 1 : 0],
          logits.shape[time_major ? 0 : 1],
          logits.shape[2]};
}

FrameProblem FrameProblem::Read(const Call& call) {
  const Logits logits = Logits::Read(call);
  const Frames frames = {call.ExtentOf(kTimeAxis.id, logits.time),
                         call[kLogitLength].AsInts(),
                         call[kFrameMask].As<uint8_t>()};
  const int64_t blank = call[kBlankIndex];
  return {logits, frames, call.ExtentOf(kBatchAxis.id, logits.batch),
          blank < 0 ? std::max<int64_t>(blank + logits.classes, 0) : blank,
          call[kRefuseProbabilities]};
}

Status FrameProblem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(CheckLengths(kLogitLength.name, frames.lengths,
                                      logits.batch, frames.time.in_use(),
                                      "frames in logits"));
  return refuse_probabilities ? RefuseProbabilities(used_frames()) : Status();
}

LabelProblem LabelProblem::Read(const Call& call) {
  const FrameProblem frames = FrameProblem::Read(call);
  const int64_t max_labels = call[kLabels].shape[1];
  return {frames,
          call[kLabels].AsInts(),
          call[kLabelLength].AsInts(),
          max_labels,
          MostColumns(frames.logits.time, frames.logits.classes, max_labels),
          call[kPaddingValue]};
}

Status LabelProblem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(FrameProblem::CheckValues());
  SEQOPS_RETURN_IF_ERROR(CheckLengths(kLabelLength.name, label_length,
                                      logits.batch, max_labels,
                                      "positions in labels"));
  for (int64_t row = 0; row < logits.batch; ++row) {
    const LabelRange label = FindLabel(row);
    for (int64_t i = label.begin; i < label.begin + label.size; ++i) {
      if (!IsLabel(labels[i])) return BadLabel(*this, row, i);
    }
  }
  return {};
}

LabelRange LabelProblem::FindLabel(int64_t row) const {
  int64_t begin = row * max_labels;
  if (label_length.present) return {begin, label_length[row]};
  int64_t end = begin + max_labels;
  while (begin < end && IsPadding(labels[end - 1])) --end;
  while (begin < end && IsPadding(labels[begin])) ++begin;
  return {begin, end - begin};
}

}  // namespace seqops::ctc
