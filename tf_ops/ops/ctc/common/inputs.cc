#include "tf_ops/ops/ctc/common/inputs.h"

#include <algorithm>

#include "tf_ops/core/limits.h"

namespace seqops::ctc {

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
  SEQOPS_RETURN_IF_ERROR(ExpectBlank(call, shapes.size(kClassAxis)));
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
  return {logits, frames, call.ExtentOf(kBatchAxis.id, logits.batch),
          ReadBlank(call, logits.classes), call[kRefuseProbabilities]};
}

Status FrameProblem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(CheckLengths(kLogitLength.name, frames.lengths,
                                      logits.batch, frames.time.in_use(),
                                      "frames in logits"));
  return refuse_probabilities ? RefuseProbabilities(used_frames()) : Status();
}

LabelProblem LabelProblem::Read(const Call& call) {
  const FrameProblem frames = FrameProblem::Read(call);
  const Logits& logits = frames.logits;
  const Labels labels = Labels::Read(call, logits.classes);
  return {frames, labels,
          MostColumns(logits.time, logits.classes, labels.width)};
}

Status LabelProblem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(FrameProblem::CheckValues());
  return labels.Check(logits.batch);
}

}  // namespace seqops::ctc
