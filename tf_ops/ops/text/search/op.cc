#include "tf_ops/ops/text/search/op.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/ctc/common/decoding.h"

namespace seqops::text::search {
namespace {

constexpr Axis Table(int i, const char* name) {
  return Axis::NeverPadded(kFirstFreeAxis + i, name);
}
constexpr Axis kCellAxis = Table(0, "cells");
constexpr Axis kWordAxis = Table(1, "word nodes");
constexpr Axis kHotAxis = Table(2, "hot nodes");
constexpr Axis kPhraseAxis = Table(3, "phrase nodes");
constexpr Axis kStateAxis = Table(4, "states");
constexpr Axis kColumnAxis = Table(5, "columns");
constexpr Axis kRangeAxis = Table(6, "ranges");
constexpr Axis kRunAxis = Table(7, "run nodes");
constexpr Axis kTwinAxis = Table(8, "model's words");
constexpr Axis kRichAxis = Table(9, "rich tokens");

constexpr Axis kHotwordAxis =
    Axis::NeverPadded(Settings::kFirstOtherAxis, "bytes");

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(Settings::Expect(call, shapes));
  SEQOPS_RETURN_IF_ERROR(CallHotwords::Expect(shapes));
  const Axis paths = Axis::Fixed(call[kTopPaths]);
  shapes.Produce(kTokens, {kBatchAxis, paths, ctc::kTimeAxis});
  shapes.Produce(kScores, {kBatchAxis, paths});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = [] {
    std::vector<Input> inputs = Settings::Inputs();
    inputs.insert(inputs.end(), {kHotwords, kHotwordLimits});
    return new Op{"SeqOps>TextSearch",
                  inputs,
                  {kTokens, kScores},
                  Settings::Attrs(),
                  Infer};
  }();
  return *op;
}

std::vector<Input> Settings::Inputs() {
  std::vector<Input> inputs = Tables();
  inputs.insert(inputs.begin(), {ctc::kLogits, kLogitLength, ctc::kFrameMask});
  return inputs;
}

std::vector<Input> Settings::Tables() {
  return {kLetters,      kPieceLimits, kLanguageModel, kWords,
          kWordLogProbs, kHotNodes,    kPhrases,       kPhraseProgress,
          kPattern,      kWeights,     kCharacters,    kRuns,
          kTwins,        kTokenIds,    kRichTokens,    kOwnHotwords,
          kOwnWorths,    kParts,       kKnownWords,    kFolding};
}

std::vector<AnyAttr> Settings::Attrs() {
  return {ctc::kTimeMajor, kBlankIndex,          kBeamWidth,   kTopPaths,
          kHasLexicon,     kClassIsWord,         kRareLogProb, kFreeLetters,
          kLetterLogProb,  kRefuseProbabilities, kInBytes,     kSplits,
          kUsualWorth,     kIgnoreCase};
}

std::vector<AnyAttr> Settings::TableAttrs() {
  std::vector<AnyAttr> attrs = Attrs();
  const auto is_for_frames = [](const AnyAttr& attr) {
    const std::string_view name = attr.name;
    return name == ctc::kTimeMajor.name || name == kRefuseProbabilities.name;
  };
  attrs.erase(std::remove_if(attrs.begin(), attrs.end(), is_for_frames),
              attrs.end());
  return attrs;
}

Status Settings::ExpectTables(ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(Vocabulary::Expect(shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLanguageModel, {kCellAxis}));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<WordNode>(shapes, kWords, kWordAxis));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kWordLogProbs, {kWordAxis}));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<HotNode>(shapes, kHotNodes, kHotAxis));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<PhraseNode>(shapes, kPhrases, kPhraseAxis));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPhraseProgress, {kPhraseAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPattern, {kStateAxis, kColumnAxis}));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<Letter>(shapes, kCharacters, kRangeAxis));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<PhraseNode>(shapes, kRuns, kRunAxis));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kTwins, {kTwinAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kTokenIds, {ctc::kClassAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kRichTokens, {kRichAxis}));
  SEQOPS_RETURN_IF_ERROR(HotwordSources::Expect(shapes, kRichAxis.id + 1));
  return shapes.Expect(kWeights,
                       {Axis::Fixed(sizeof(Weights) / sizeof(double))});
}

Status Settings::Expect(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ctc::ExpectFrames(call, shapes));
  SEQOPS_RETURN_IF_ERROR(ExpectTables(shapes));
  return ctc::CheckBeam(call[kBeamWidth], call[kTopPaths]);
}

Settings Settings::Read(const Call& call) {
  const Array& pattern = call[kPattern];
  Weights weights = {};
  // An adapter sizes the workspace before there are any values.
  if (call[kWeights].data) {
    std::memcpy(&weights, call[kWeights].data, sizeof(weights));
  }
  if (weights.beam_threshold >= kLargestWeight) {
    weights.beam_threshold = INFINITY;
  }
  return {&call,
          Vocabulary::Read(call),
          RowsOf<uint32_t>(call[kLanguageModel]),
          WordTables::Read(call),
          {pattern.As<const int32_t>(), pattern.shape[0], pattern.shape[1]},
          weights,
          call[kRareLogProb],
          call[kFreeLetters],
          call[kLetterLogProb],
          call[kBeamWidth],
          call[kTopPaths],
          call[kHasLexicon],
          call[kClassIsWord],
          RowsOf<int32_t>(call[kTwins]),
          RowsOf<int32_t>(call[kTokenIds])};
}

// The tables that may be large are checked only where the search reads them.
Status Settings::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(vocabulary.CheckValues());
  for (const double weight :
       {weights.alpha, weights.beta, weights.unknown_offset,
        weights.hotword_score, rare_log_prob, free_letters, letter_log_prob}) {
    if (!(std::abs(weight) <= kLargestWeight)) return Damaged(kWeights);
  }
  if (!(weights.beam_threshold >= 0)) return Damaged(kWeights);
  for (const int32_t token :
       tables.rich_tokens.value_or(View<const int32_t>())) {
    if (token < 0 || token >= vocabulary.classes()) return Damaged(kRichTokens);
  }
  if (pattern.rows() > 0 && pattern.columns() <= kSpaceColumn) {
    return Damaged(kPattern);
  }
  return {};
}

Status Settings::AddHotwords(View<const int32_t> list,
                             std::unique_ptr<Hotwords>& storage) {
  const auto is_end = [](int32_t byte) { return byte == kEndOfHotword; };
  if (std::all_of(list.begin(), list.end(), is_end)) return {};
  storage = std::make_unique<Hotwords>(HotwordSources{
      *call, tables, RowsOf<PhraseNode>((*call)[kParts]),
      RowsOf<WordNode>((*call)[kKnownWords]), twins, float(rare_log_prob),
      language_model.size() > 0 && token_ids.size() == 0});
  SEQOPS_RETURN_IF_ERROR(storage->Read(list, /*skips_own=*/true));
  SEQOPS_RETURN_IF_ERROR(storage->GraftWords());
  SEQOPS_RETURN_IF_ERROR(storage->GraftRunsAndTokens());
  tables = storage->tables();
  return {};
}

Status CallHotwords::Expect(ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kHotwords, {kHotwordAxis}));
  return shapes.Expect(kHotwordLimits, {kBatchAxis});
}

CallHotwords CallHotwords::Read(const Call& call, Extent batch) {
  const View<const int32_t> lists = RowsOf<int32_t>(call[kHotwords]);
  return {lists,
          {call[kHotwordLimits].AsInts(), batch, {lists.size(), nullptr}}};
}

Status CallHotwords::CheckValues() const {
  return rows_differ() ? rows.Check(kHotwords.name) : Status();
}

Status CallHotwords::AddTo(Settings& settings, int64_t row,
                           std::unique_ptr<Hotwords>& storage) const {
  if (!rows_differ()) return settings.AddHotwords(lists, storage);
  const int64_t begin = rows.Begin(row);
  const Status status =
      settings.AddHotwords(lists.Slice(begin, rows.End(row) - begin), storage);
  return status.ok()
             ? status
             : Status::Invalid("hotwords: row ", row, ": ", status.message());
}

Problem Problem::Read(const Call& call) {
  const FrameProblem frames = FrameProblem::Read(call);
  return {frames, Settings::Read(call), CallHotwords::Read(call, frames.batch),
          call[kTokens].As<int32_t>(), call[kScores].As<float>()};
}

Status Problem::CheckValues() const {
  SEQOPS_RETURN_IF_ERROR(FrameProblem::CheckValues());
  SEQOPS_RETURN_IF_ERROR(hotwords.CheckValues());
  return settings.CheckValues();
}

}  // namespace seqops::text::search
