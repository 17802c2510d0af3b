#include "tf_ops/ops/length_mask/op.h"

#include "tf_ops/core/shape_inference.h"

namespace seqops::length_mask {
namespace {

constexpr Axis kTimeAxis = {1, "time"};

Status Infer(const Call&, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kMask, {kBatchAxis, kTimeAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLengths));
  shapes.Produce(kKept, {kBatchAxis, kTimeAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>LengthMask", {kMask, kLengths}, {kKept}, {}, Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Shape& shape = call[kMask].shape;
  return {shape[0], call.ExtentOf(kTimeAxis.id, shape[1]),
          call[kMask].As<uint8_t>(), call[kLengths].AsInts(),
          call[kKept].As<bool>()};
}

Status Problem::CheckValues() const {
  return CheckLengths(kLengths.name, lengths, batch, time.in_use(),
                      "steps in inputs");
}

}  // namespace seqops::length_mask
