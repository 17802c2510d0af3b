#include "tf_ops/ops/text/stream/op.h"

#include <vector>

#include "tf_ops/core/hash.h"

namespace seqops::text::stream {
namespace {

constexpr Axis kCellAxis =
    Axis::NeverPadded(search::Settings::kFirstOtherAxis, "cells");
constexpr Axis kOrderAxis = Axis::NeverPadded(kCellAxis.id + 1, "pieces");
constexpr Axis kMarkAxis = Axis::NeverPadded(kCellAxis.id + 2, "marks");

uint64_t HashOf(const void* data, size_t bytes) {
  return HashBytes({static_cast<const char*>(data), bytes});
}

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(search::Settings::Expect(call, shapes));
  if (const int64_t rows = shapes.size(kBatchAxis);
      rows != 1 && rows != kUnknown) {
    return Status::Invalid("A stream reads one row, but logits has ", rows,
                           ".");
  }
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPieceOrder, {kOrderAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPunctuation, {kMarkAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kState, {kCellAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLast, {}));
  ProduceChunk(call, shapes);
  return {};
}

}  // namespace

std::vector<Output> ChunkOutputs() {
  return {kNextState, kCodes,       kCodeSplits, kStarts,
          kEnds,      kConfidences, kScore};
}

void ProduceChunk(const Call& call, ShapeInference& shapes) {
  for (const Output& output :
       {kNextState, kCodes, kCodeSplits, kStarts, kEnds, kConfidences}) {
    shapes.Produce(output, {Axis::FoundByKernel()});
  }
  shapes.Produce(kScore, {Axis::Fixed(1 + call[kGivesDetails])});
}

const Op& Definition() {
  static const Op* const op = [] {
    std::vector<Input> inputs = {kState, kLast, kPieceOrder};
    for (const Input& input : search::Settings::Inputs())
      inputs.push_back(input);
    inputs.push_back(kPunctuation);
    std::vector<AnyAttr> attrs = {kFreeSpaces};
    for (const AnyAttr& attr : search::Settings::Attrs()) attrs.push_back(attr);
    attrs.insert(attrs.end(), {kWordSplits, kLongestWord, kGivesDetails});
    return new Op{"SeqOps>TextAdvance", inputs, ChunkOutputs(), attrs, Infer};
  }();
  return *op;
}

uint64_t ChecksumOf(uint64_t fingerprint, View<const int32_t> cells) {
  return Mix(HashOf(cells.data(), 4 * cells.size()), fingerprint);
}

uint64_t FingerprintOf(const Call& call) {
  uint64_t hash = HashOf(call[search::kWeights].data, sizeof(search::Weights));
  for (const Input& table :
       {kLetters, kLanguageModel, kWords, kPhrases, search::kPattern}) {
    hash = Mix(hash, call[table].Count());
  }
  return Mix(hash, call[search::kBeamWidth]);
}

Problem Problem::Read(const Call& call) {
  return {FrameProblem::Read(call),
          search::Settings::Read(call),
          Texts::ReadPieces(call),
          RowsOf<int32_t>(call[kPunctuation]),
          call[kLongestWord],
          RowsOf<int32_t>(call[kState]),
          call[kLast].As<const uint8_t>()};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(FrameProblem::CheckValues());
  SEQOPS_RETURN_IF_ERROR(texts.CheckValues());
  return settings.CheckValues();
}

}  // namespace seqops::text::stream
