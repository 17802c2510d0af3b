#include "tf_ops/ops/transducer/simple/op.h"

namespace seqops::transducer::simple {
namespace {

constexpr Axis kNormalizerAxis =
    Axis::Fixed(sizeof(Normalizers) / sizeof(double));

Axes ByFrame(Axis last) { return {kBatchAxis, kTimeAxis, last}; }
Axes ByPosition(Axis last) { return {kBatchAxis, kPositionAxis, last}; }

// Expects a [B, T, W] and a [B, V, W] input.
Status ExpectSides(const Input& by_frame, const Input& by_position,
                   ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(by_frame, ByFrame(kLogitAxis)));
  return shapes.Expect(by_position, ByPosition(kLogitAxis));
}

// Checks the arguments that the last two ops share.
Status ExpectSum(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectSides(kEncoderLogits, kPredictorLogits, shapes));
  SEQOPS_RETURN_IF_ERROR(ExpectSides(kEncoderExps, kPredictorExps, shapes));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kPredictorNormalizers, ByPosition(kNormalizerAxis)));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(grid::kCheckedTargets, {kBatchAxis, kPositionAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLogitLength));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLabelLength));
  if (call[kPredictorScale] >= 0 && call[kPredictorScale] <= 1) return {};
  return Status::Invalid("predictor_scale is ", call[kPredictorScale],
                         ", but must be from 0 to 1.");
}

Sum ReadSum(const Call& call, int64_t durations) {
  return {grid::ReadGrid(call, kEncoderLogits, kPredictorLogits),
          Logits::Read(call, durations, kEncoderLogits),
          Logits::Read(call, durations, kPredictorLogits),
          call[grid::kCheckedTargets].As<int64_t>(),
          call[kPredictorNormalizers].As<Normalizers>(),
          call[kPredictorScale]};
}

}  // namespace

namespace sides {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectSides(kEncoderLogits, kPredictorLogits, shapes));
  SEQOPS_RETURN_IF_ERROR(grid::InferRows(call, shapes));
  shapes.Produce(kEncoderExps, ByFrame(kLogitAxis));
  shapes.Produce(kPredictorExps, ByPosition(kLogitAxis));
  shapes.Produce(kEncoderNormalizers, ByFrame(kNormalizerAxis));
  shapes.Produce(kPredictorNormalizers, ByPosition(kNormalizerAxis));
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TransducerSimpleSides",
      {kEncoderLogits, kPredictorLogits, kLabels, kLogitLength, kLabelLength},
      {grid::kFrames, grid::kSizes, grid::kFoundTargets, kEncoderExps,
       kPredictorExps, kEncoderNormalizers, kPredictorNormalizers},
      {kBlankIndex, kPaddingValue, scores::kDurationCount,
       scores::kMarkProbabilities},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const auto rows = grid::Problem::Read(
      call, grid::ReadGrid(call, kEncoderLogits, kPredictorLogits),
      call[kEncoderLogits].shape[2]);
  Grid frames = rows.Found(), positions = rows.Found();
  frames.positions = positions.time = {1, nullptr};
  frames.label_length = positions.logit_length = {};
  const int64_t durations = call[scores::kDurationCount];
  return {rows,
          {Logits::Read(call, durations, kEncoderLogits), frames,
           call[kEncoderExps].As<double>(),
           call[kEncoderNormalizers].As<Normalizers>()},
          {Logits::Read(call, durations, kPredictorLogits), positions,
           call[kPredictorExps].As<double>(),
           call[kPredictorNormalizers].As<Normalizers>()},
          call[scores::kMarkProbabilities]};
}

}  // namespace sides

namespace score {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectSum(call, shapes));
  SEQOPS_RETURN_IF_ERROR(scores::ExpectDurationCount(call, shapes));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kEncoderNormalizers, ByFrame(kNormalizerAxis)));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kSums, ByFrame(kPositionAxis)));
  shapes.Produce(kScores,
                 {kBatchAxis, kTimeAxis, kPositionAxis,
                  Axis::Fixed(kFirstDuration + call[scores::kDurationCount])});
  shapes.Produce(kInverseSums, ByFrame(kPositionAxis));
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerSimpleScores",
             {kEncoderLogits, kPredictorLogits, kPredictorNormalizers,
              grid::kCheckedTargets, kLogitLength, kLabelLength, kEncoderExps,
              kPredictorExps, kEncoderNormalizers, kSums},
             {kScores, kInverseSums},
             {kBlankIndex, kPredictorScale, scores::kDurationCount},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {ReadSum(call, call[scores::kDurationCount]),
          call[kEncoderNormalizers].As<Normalizers>(), call[kSums].As<double>(),
          call[kScores].As<double>(), call[kInverseSums].As<double>()};
}

}  // namespace score

namespace grad {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectSum(call, shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kGradScores, {kBatchAxis, kTimeAxis, kPositionAxis, kColumnAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kInverseSums, ByFrame(kPositionAxis)));
  SEQOPS_RETURN_IF_ERROR(
      ExpectSides(kEncoderProducts, kPredictorProducts, shapes));
  shapes.Produce(kGradEncoder, ByFrame(kLogitAxis));
  shapes.Produce(kGradPredictor, ByPosition(kLogitAxis));
  int64_t durations;
  SEQOPS_RETURN_IF_ERROR(ExpectColumns(kGradScores, shapes, durations));
  return ExpectClasses(call, shapes, durations);
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerSimpleGrad",
             {kEncoderLogits, kPredictorLogits, kPredictorNormalizers,
              grid::kCheckedTargets, kLogitLength, kLabelLength, kEncoderExps,
              kPredictorExps, kGradScores, kInverseSums, kEncoderProducts,
              kPredictorProducts},
             {kGradEncoder, kGradPredictor},
             {kBlankIndex, kPredictorScale},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {
      ReadSum(call, call[kGradScores].shape[3] - kFirstDuration),
      call[kGradScores].As<double>(),
      call[kInverseSums].As<double>(),
      {call[kEncoderExps].As<double>(), call[kEncoderProducts].As<double>(),
       call[kGradEncoder].As<double>()},
      {call[kPredictorExps].As<double>(), call[kPredictorProducts].As<double>(),
       call[kGradPredictor].As<double>()}};
}

}  // namespace grad
}  // namespace seqops::transducer::simple
