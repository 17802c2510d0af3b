#include "tf_ops/ops/text/extend/op.h"

#include <vector>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/ctc/common/decoding.h"

namespace seqops::text::extend {
namespace {

using search::Settings;

// The axis before these is that of the hotwords.
constexpr Axis kSlotAxis =
    Axis::NeverPadded(Settings::kFirstOtherAxis + 1, "slots");
constexpr Axis kCellAxis = Axis::NeverPadded(kSlotAxis.id + 1, "cells");
constexpr Axis kGoingAxis = Axis::NeverPadded(kSlotAxis.id + 2, "hypotheses");

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kPrefixes, {kBatchAxis, kSlotAxis, kCellAxis}));
  for (const Input& input : {kNewTokens, kPlaces, kParents}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {kBatchAxis, kSlotAxis}));
  }
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kLogProbs, {kGoingAxis, ctc::kClassAxis}));
  SEQOPS_RETURN_IF_ERROR(Settings::ExpectTables(shapes));
  SEQOPS_RETURN_IF_ERROR(search::CallHotwords::Expect(shapes));
  SEQOPS_RETURN_IF_ERROR(ExpectBlank(call, shapes.size(ctc::kClassAxis)));
  SEQOPS_RETURN_IF_ERROR(ctc::CheckBeam(call[search::kBeamWidth], 1));
  if (!LengthFits(call[kPromisedWidth], kLargestBeamWidth)) {
    return Status::Invalid("promised_width is ", call[kPromisedWidth],
                           ", but must be from 0 to ", kLargestBeamWidth, ".");
  }
  const int64_t choices = call[search::kBeamWidth] + call[kPromisedWidth];
  shapes.Produce(kNextPrefixes, {kBatchAxis, kSlotAxis, Axis::FoundByKernel()});
  shapes.Produce(kTextKeys, {kBatchAxis, kSlotAxis});
  shapes.Produce(kChoices, {kBatchAxis, kSlotAxis, Axis::Fixed(choices)});
  shapes.Produce(kTerms, {kBatchAxis, kSlotAxis, Axis::Fixed(1 + choices),
                          Axis::Fixed(sizeof(Terms) / sizeof(double))});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = [] {
    std::vector<Input> inputs = Settings::Tables();
    inputs.insert(inputs.begin(), {kPrefixes, kNewTokens, kLogProbs, kPlaces});
    inputs.insert(inputs.end(),
                  {search::kHotwords, search::kHotwordLimits, kParents});
    std::vector<AnyAttr> attrs = Settings::TableAttrs();
    attrs.insert(attrs.end(), {kPromisedWidth, kBlankPenalty, kHotwordMargin});
    return new Op{"SeqOps>TextExtend",
                  inputs,
                  {kNextPrefixes, kTextKeys, kChoices, kTerms},
                  attrs,
                  Infer};
  }();
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Shape &shape = call[kPrefixes].shape, &going = call[kLogProbs].shape;
  return {Settings::Read(call),
          search::CallHotwords::Read(call, {shape[0], nullptr}),
          shape[0],
          shape[1],
          ReadBlank(call, going[1]),
          call[kPromisedWidth],
          call[kBlankPenalty],
          call[kHotwordMargin],
          {call[kPrefixes].As<const int32_t>(), shape[0] * shape[1], shape[2]},
          call[kParents].AsInts(),
          call[kNewTokens].As<const int32_t>(),
          {call[kLogProbs].As<const float>(), going[0], going[1]},
          call[kPlaces].As<const int32_t>(),
          call[kTextKeys].As<int64_t>(),
          call[kChoices].As<int32_t>(),
          call[kTerms].As<Terms>()};
}

Status Problem::CheckValues() const {
  for (int64_t i = 0; i < prefixes.rows(); ++i) {
    if (new_tokens[i] >= log_probs.columns()) return Damaged(kNewTokens);
    if (places[i] < kIsEmpty || places[i] >= log_probs.rows())
      return Damaged(kPlaces);
    if (!LengthFits(parents.At(i, 0), slots - 1)) return Damaged(kParents);
  }
  SEQOPS_RETURN_IF_ERROR(hotwords.CheckValues());
  return settings.CheckValues();
}

}  // namespace seqops::text::extend
