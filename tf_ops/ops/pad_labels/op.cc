#include "tf_ops/ops/pad_labels/op.h"

#include "tf_ops/core/shape_inference.h"

namespace seqops::pad_labels {
namespace {

constexpr Axis kValueAxis = {1, "values"};
constexpr Axis kLabelAxis = {2, "label"};

Status Infer(const Call&, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kValues, {kValueAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLimits, {kBatchAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPositions, {kLabelAxis}));
  shapes.Produce(kPadded, {kBatchAxis, kLabelAxis});
  shapes.Produce(kLengths, {kBatchAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{"SeqOps>PadLabels",
                                     {kValues, kLimits, kPositions},
                                     {kPadded, kLengths},
                                     {},
                                     Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const auto extent = [&](const Axis& axis, const Input& input) {
    return call.ExtentOf(axis.id, call[input].shape[0]);
  };
  return {{call[kLimits].AsInts(), extent(kBatchAxis, kLimits),
           extent(kValueAxis, kValues)},
          extent(kLabelAxis, kPositions),
          SizeOf(call[kValues].dtype) == 8,
          call[kValues].data,
          call[kPadded].data,
          call[kLengths].As<int64_t>()};
}

}  // namespace seqops::pad_labels
