#include "tf_ops/ops/transducer/scores/op.h"

namespace seqops::transducer::scores {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLogits, {kBatchAxis, kLogitAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kTargets, {kBatchAxis}));
  SEQOPS_RETURN_IF_ERROR(ExpectDurationCount(call, shapes));
  shapes.Produce(kScores, {kBatchAxis,
                           Axis::Fixed(kFirstDuration + call[kDurationCount])});
  return {};
}

}  // namespace

Status ExpectDurationCount(const Call& call, const ShapeInference& shapes) {
  const int64_t durations = call[kDurationCount];
  if (!LengthFits(durations, kLongestDuration + 1)) {
    return Status::Invalid("duration_count is ", durations,
                           ", but must be from 0 to ", kLongestDuration + 1,
                           ".");
  }
  return ExpectClasses(call, shapes, durations);
}

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerScores",
             {kLogits, kTargets},
             {kScores},
             {kBlankIndex, kDurationCount, kRefuseProbabilities},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const int64_t cells = call[kLogits].shape[0];
  return {Logits::Read(call, call[kDurationCount]),
          OneCellInEachRow(call.ExtentOf(kBatchAxis.id, cells)),
          call[kTargets].As<int32_t>(), call[kRefuseProbabilities],
          call[kScores].As<double>()};
}

}  // namespace seqops::transducer::scores
