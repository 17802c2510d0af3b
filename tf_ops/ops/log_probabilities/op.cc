#include "tf_ops/ops/log_probabilities/op.h"

#include <string>

#include "tf_ops/core/shape_inference.h"

namespace seqops::log_probabilities {
namespace {

constexpr Axis kTimeAxis = {1, "time"};
constexpr Axis kPositionAxis = {2, "positions"};
constexpr Axis kClassAxis = Axis::NeverPadded(3, "classes");

Status Infer(const Call& call, ShapeInference& shapes) {
  const Array& probabilities = call[kProbabilities];
  if (!probabilities.rank_known) {
    shapes.ProduceUnknownRank(kLogits);
    return {};
  }
  Axes frames = {kBatchAxis};
  if (probabilities.rank() > 2) frames.push_back(kTimeAxis);
  if (probabilities.rank() > 3) frames.push_back(kPositionAxis);
  Axes axes = frames;
  axes.push_back(kClassAxis);
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kProbabilities, axes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kUsed, frames));
  shapes.Produce(kLogits, axes);
  return {};
}

const char* WordForAxis(const Call& call, int axis) {
  const int last = call[kProbabilities].rank() - 1;
  if (axis == last) return call[kOfDurations] ? "duration" : "class";
  if (axis == 0) return last == 1 ? "cell" : "row";
  return axis == 2 || (last == 2 && call[kOfPositions]) ? "position" : "frame";
}

// As in "row 1, frame 2, class 0".
std::string PlaceOf(const Call& call, int64_t index) {
  const Shape& shape = call[kProbabilities].shape;
  std::string place;
  for (int axis = shape.size() - 1; axis >= 0; index /= shape[axis--]) {
    place = Concat(axis > 0 ? ", " : "", WordForAxis(call, axis), " ",
                   index % shape[axis], place);
  }
  return place;
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{"SeqOps>LogProbabilities",
                                     {kProbabilities, kUsed},
                                     {kLogits},
                                     {kOfPositions, kOfDurations},
                                     Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Array& probabilities = call[kProbabilities];
  return {&call,
          call[kUsed].Count(),
          probabilities.shape.back(),
          probabilities.dtype,
          probabilities.data,
          call[kUsed].As<uint8_t>(),
          call[kLogits].As<float>()};
}

Status Problem::CheckValues() const {
  for (int64_t i = 0; i < frames * classes; ++i) {
    if (!IsBad(i)) continue;
    return Status::Invalid("probabilities: ", PlaceOf(*call, i), " is ",
                           (*this)[i],
                           ", but may not be negative. If these are logits, "
                           "leave out from_logits=False.");
  }
  return {};
}

}  // namespace seqops::log_probabilities
