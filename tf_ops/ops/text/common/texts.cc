#include "tf_ops/ops/text/common/texts.h"

#include "tf_ops/core/limits.h"

namespace seqops::text {

Status Texts::Expect(ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kTexts, {kTextAxis}));
  if (shapes.size(kTextAxis) > kMostLetters) {
    return Status::Invalid("texts may have at most ", kMostLetters,
                           " characters in all.");
  }
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kTextLimits, {kBatchAxis}));
  SEQOPS_RETURN_IF_ERROR(Vocabulary::Expect(shapes));
  return shapes.Expect(kPieceOrder, {kPieceAxis});
}

Texts Texts::Read(const Call& call) {
  const View<const int32_t> codes = RowsOf<int32_t>(call[kTexts]);
  const Array& limits = call[kTextLimits];
  return {codes,
          {limits.AsInts(),
           call.ExtentOf(kBatchAxis.id, limits.shape[0]),
           {codes.size(), nullptr}},
          Vocabulary::Read(call),
          RowsOf<int32_t>(call[kPieceOrder]),
          call[kFreeSpaces]};
}

Texts Texts::ReadPieces(const Call& call) {
  Vocabulary vocabulary = Vocabulary::Read(call);
  if (call[kWordSplits] >= 0) vocabulary.splits = call[kWordSplits];
  // The text alone would not show which classes were picked.
  const int64_t free_spaces =
      call[kClassIsWord] ? kSpacesBetweenPieces : call[kFreeSpaces];
  return {{}, {}, vocabulary, RowsOf<int32_t>(call[kPieceOrder]), free_spaces};
}

Status Texts::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(rows.Check(kTexts.name));
  SEQOPS_RETURN_IF_ERROR(vocabulary.CheckValues());
  for (const int32_t token : piece_order) {
    if (token < 0 || token >= vocabulary.classes()) return Damaged(kPieceOrder);
  }
  return {};
}

}  // namespace seqops::text
