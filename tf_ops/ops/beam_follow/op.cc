#include "tf_ops/ops/beam_follow/op.h"

#include "tf_ops/core/shape_inference.h"

namespace seqops::beam_follow {
namespace {

using beam_step::kSlotAxis;

constexpr Axis kStepAxis = Axis::NeverPadded(1, "steps");

Status Infer(const Call& call, ShapeInference& shapes) {
  for (const Input& input : {kTokens, kParents, kStatus}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {kBatchAxis, kSlotAxis}));
  }
  SEQOPS_RETURN_IF_ERROR(beam_step::ExpectBeamWidth(call, shapes));
  const Axis beams = Axis::Fixed(call[kBeamWidth]);
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kSequences, {kBatchAxis, beams, kStepAxis}));
  int64_t steps = call[kSequences].present ? shapes.size(kStepAxis) : 0;
  if (call[kSequences].present && steps != kUnknown) ++steps;

  shapes.Produce(kNextTokens, {kBatchAxis, beams});
  shapes.Produce(kSources, {kBatchAxis, beams});
  shapes.Produce(kEntry, {kBatchAxis, kSlotAxis, Axis::Fixed(2)});
  shapes.Produce(kNextSequences, {kBatchAxis, beams, Axis::Fixed(steps)});
  shapes.Produce(kGoesOn, {});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>BeamFollow",
             {kTokens, kParents, kStatus, kSequences},
             {kNextTokens, kSources, kEntry, kNextSequences, kGoesOn},
             {kBeamWidth},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Shape& shape = call[kStatus].shape;
  return {call.ExtentOf(kBatchAxis.id, shape[0]),
          call[kBeamWidth],
          shape[1],
          call[kNextSequences].shape[2],
          call[kTokens].As<int64_t>(),
          call[kParents].As<int64_t>(),
          call[kStatus].As<int64_t>(),
          call[kSequences].AsInts(),
          call[kNextTokens].As<int64_t>(),
          call[kSources].As<int64_t>(),
          call[kEntry].As<int64_t>(),
          call[kNextSequences].As<int64_t>(),
          call[kGoesOn].As<bool>()};
}

}  // namespace seqops::beam_follow
