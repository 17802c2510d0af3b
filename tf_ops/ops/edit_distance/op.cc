#include "tf_ops/ops/edit_distance/op.h"

#include <algorithm>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops::edit_distance {
namespace {

constexpr Axis kHypothesisAxis = {1, "hypothesis"};
constexpr Axis kReferenceAxis = {2, "reference"};
constexpr Axis kByteAxis = Axis::NeverPadded(3, "bytes");
constexpr Axis kClassAxis = Axis::NeverPadded(4, "classes");

Status ExpectSide(const Call& call, const SideInputs& side, const Axis& axis,
                  ShapeInference& shapes) {
  const bool ragged = call[side.limits].present;
  if (ragged && call[side.length].present) {
    return Status::Invalid("Ragged ", side.tokens.name, " take no ",
                           side.length.name, ".");
  }
  if (ragged && call[kSpellings].present) {
    return Status::Invalid("Ragged ", side.tokens.name, " take no spellings.");
  }
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(side.tokens, ragged ? Axes{axis} : Axes{kBatchAxis, axis}));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(side.length));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(side.limits, {kBatchAxis}));
  if (shapes.size(axis) <= kLargestIndex) return {};
  return Status::Invalid(side.tokens.name, " may have at most ", kLargestIndex,
                         ragged ? " values." : " entries in a row.");
}

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(
      ExpectSide(call, kHypotheses, kHypothesisAxis, shapes));
  SEQOPS_RETURN_IF_ERROR(ExpectSide(call, kReferences, kReferenceAxis, shapes));
  SEQOPS_RETURN_IF_ERROR(Spellings::Expect(
      call, kByteAxis, kClassAxis, "hypotheses and references",
      std::max(shapes.size(kHypothesisAxis), shapes.size(kReferenceAxis)),
      shapes));
  shapes.Produce(kDistances, {kBatchAxis});
  shapes.Produce(kReferenceUnits, {kBatchAxis});
  return {};
}

Side ReadSide(const Call& call, const SideInputs& side, const Axis& axis,
              int64_t batch) {
  return {call[side.tokens].AsInts(),
          call[side.length].AsInts(),
          {call[side.limits].AsInts(), call.ExtentOf(kBatchAxis.id, batch),
           call.ExtentOf(axis.id, call[side.tokens].shape.back())}};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>EditDistance",
             {kHypotheses.tokens, kHypotheses.length, kHypotheses.limits,
              kReferences.tokens, kReferences.length, kReferences.limits,
              kSpellings, kSpellingLimits},
             {kDistances, kReferenceUnits},
             {kSeparator, kLongestSpelling},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const int64_t batch = call[kDistances].shape[0];
  return {batch,
          ReadSide(call, kHypotheses, kHypothesisAxis, batch),
          ReadSide(call, kReferences, kReferenceAxis, batch),
          call[kSeparator],
          call[kDistances].As<int32_t>(),
          call[kReferenceUnits].As<int32_t>(),
          Spellings::Read(call)};
}

Status Side::Check(const SideInputs& names, int64_t batch,
                   const Spellings& spellings) const {
  if (is_ragged()) return ragged.Check(names.tokens.name);
  SEQOPS_RETURN_IF_ERROR(
      CheckLengths(names.length.name, lengths, batch, ragged.values.in_use(),
                   Concat("positions in ", names.tokens.name).c_str()));
  for (int64_t row = 0; spellings.present && row < batch; ++row) {
    for (int64_t j = 0; j < SizeToSpell(row); ++j) {
      if (!IsUnknown(row, j, spellings.classes)) continue;
      return Status::Invalid(names.tokens.name, ": row ", row, ", position ", j,
                             " is ", tokens[Begin(row) + j],
                             ", but the vocabulary has only ",
                             spellings.classes, " classes.");
    }
  }
  return {};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(spellings.Check());
  SEQOPS_RETURN_IF_ERROR(hypotheses.Check(kHypotheses, batch, spellings));
  return references.Check(kReferences, batch, spellings);
}

}  // namespace seqops::edit_distance
