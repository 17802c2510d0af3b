#include "tf_ops/ops/text/read/op.h"

#include "tf_ops/core/limits.h"

namespace seqops::text::read {
namespace {

// The hotwords have the first of the axes that the settings leave.
constexpr Axis kOrderAxis =
    Axis::NeverPadded(search::Settings::kFirstOtherAxis + 1, "pieces");
constexpr Axis kMarkAxis = Axis::NeverPadded(kOrderAxis.id + 1, "marks");

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(search::Definition().infer(call, shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPieceOrder, {kOrderAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPunctuation, {kMarkAxis}));
  const int64_t rows = shapes.size(kBatchAxis), paths = call[search::kTopPaths];
  if (rows > kLargestIndex / paths) {
    return Status::Invalid("A call may give at most ", kLargestIndex,
                           " texts.");
  }
  shapes.Produce(kModelScores, {kBatchAxis, Axis::Fixed(paths)});
  spell::ProduceTranscripts(rows == kUnknown ? rows : rows * paths, shapes);
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = [] {
    Op* const op = new Op(search::Definition());
    op->name = "SeqOps>TextRead";
    op->inputs.insert(op->inputs.end(), {kPieceOrder, kPunctuation});
    op->outputs.push_back(kModelScores);
    for (const Output& output : spell::TranscriptOutputs()) {
      op->outputs.push_back(output);
    }
    op->attrs.insert(op->attrs.end(),
                     {kFreeSpaces, kWordSplits, spell::kFindsWords});
    op->infer = Infer;
    return op;
  }();
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {search::Problem::Read(call), Texts::ReadPieces(call),
          RowsOf<int32_t>(call[kPunctuation]), call[spell::kFindsWords],
          call[kModelScores].As<float>()};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(search::Problem::CheckValues());
  return pieces.CheckValues();
}

}  // namespace seqops::text::read
