#include "tf_ops/ops/text/align/cpu/row_aligner.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/ops/text/align/cpu/corridor.h"

namespace seqops::text::align {

Status RowAligner::Align(int64_t text, int64_t row, Frame& frame,
                         Alignment& result) {
  SEQOPS_RETURN_IF_ERROR(ReadText(text));
  if (silent_.empty()) silent_ = vocabulary_.SilentClasses(task_.blank);
  const ctc::BestPathCost best_path = ReadFrames(row, frame);
  ReadWordBorders(row);
  viterbi_.Begin(row, ViewOf(frames_), spellings_);
  const double cost = !best_path.finite() ? INFINITY
                      : task_.slack > 0
                          ? AlignNearAnchors(viterbi_, vocabulary_, task_.slack)
                          : viterbi_.Align(task_.margin);
  result.log_prob = best_path.LogProbOf(-cost);
  result.words = std::isfinite(cost) ? WordsOfThePath(row, frame)
                                     : HostVector<TimedWord>();
  return {};
}

Status RowAligner::ReadText(int64_t text) {
  const Texts& texts = task_.texts;
  if (is_written()) {
    if (!written_) written_.emplace(texts, task_.folding, task_.class_is_word);
    return written_->Read(text, text_, spellings_);
  }
  text_.Read(texts, text, task_.class_is_word);
  return spellings_.Build(texts, text_) ? Status()
                                        : spellings_.Failure(texts, text);
}

bool RowAligner::ListFewTokens() {
  constexpr int64_t kFloatsInACacheLine = 16;
  const int64_t most = task_.logits.classes / kFloatsInACacheLine;
  if (task_.needs_log_probs || most < kFloatsInACacheLine) return false;
  tokens_ = spellings_.Tokens();
  return int64_t(tokens_.size()) < most;
}

float RowAligner::BestOf(View<const int32_t> tokens, int64_t row,
                         int64_t time) const {
  return VisitFloatType(task_.logits.dtype, [&](auto type) {
    const auto* logits = task_.logits.Frame<decltype(type)>(row, time);
    float best = -INFINITY;
    for (const int32_t id : tokens) best = std::max(best, ToFloat(logits[id]));
    return best;
  });
}

ctc::BestPathCost RowAligner::ReadFrames(int64_t row, Frame& frame) {
  const bool reads_few = ListFewTokens();
  ctc::BestPathCost cost;
  frames_.clear();
  frames_.reserve(task_.frames.End(row));
  for (int32_t t = 0, end = task_.frames.End(row); t < end; ++t) {
    if (!task_.frames.Unmasked(row, t)) continue;
    if (reads_few) {
      const float silence = BestOf(ViewOf(silent_), row, t);
      const float max = std::max(silence, BestOf(ViewOf(tokens_), row, t));
      cost.Add(std::isfinite(max) ? 0 : NAN);
      frames_.push_back({t, max, NAN, silence, int32_t(task_.blank)});
    } else {
      frame.Read(row, t, end);
      cost.Add(frame.odds());
      float silence = -INFINITY;
      for (const int32_t id : silent_)
        silence = std::max(silence, frame.logits()[id]);
      frames_.emplace_back() = {t, frame.max(), float(frame.odds()), silence,
                                frame.best_class()};
    }
  }
  return cost;
}

void RowAligner::ReadWordBorders(int64_t row) {
  const auto has_a_border = [](const TidyText::Wildcard& wildcard) {
    return wildcard.begins_a_word || wildcard.ends_a_word;
  };
  const auto& wildcards = text_.wildcards;
  if (std::none_of(wildcards.begin(), wildcards.end(), has_a_border)) return;
  if (!borders_) borders_.emplace(vocabulary_, task_.folding);
  for (UsedFrame& used : frames_) {
    used.word_start = BestOf(ViewOf(borders_->word_starts), row, used.index);
    used.word_end = BestOf(ViewOf(borders_->word_ends), row, used.index);
    used.marks = BestOf(ViewOf(borders_->marks), row, used.index);
  }
}

float RowAligner::Probability(int64_t row, UsedFrame used, int32_t token,
                              Frame& frame) const {
  if (std::isnan(used.odds)) {
    frame.Read(row, used.index, used.index + 1);
    used.max = frame.max();
    used.odds = frame.odds();
  }
  return used.ProbabilityOf(BestOf({&token, 1}, row, used.index));
}

HostVector<TimedWord> RowAligner::WordsOfThePath(int64_t row,
                                                 Frame& frame) const {
  return TimeWords(
      viterbi_,
      {task_.class_is_word, /*shares_gaps=*/is_written(), task_.punctuation,
       [&](const UsedFrame& used, int32_t token) {
         return Probability(row, used, token, frame);
       },
       [&](const UsedFrame& used) {
         const View<const Letter> piece = vocabulary_.Piece(used.best_class);
         return std::any_of(piece.begin(), piece.end(),
                            [](const Letter& x) { return x.code != kSpace; });
       }});
}

}  // namespace seqops::text::align
