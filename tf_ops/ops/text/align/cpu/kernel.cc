// Aligns each row, and turns its path into words.

#include <algorithm>
#include <cmath>
#include <optional>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/common/cpu/log_sum.h"
#include "tf_ops/ops/text/align/cpu/corridor.h"
#include "tf_ops/ops/text/align/cpu/word_borders.h"
#include "tf_ops/ops/text/align/cpu/word_times.h"
#include "tf_ops/ops/text/align/cpu/written_text.h"
#include "tf_ops/ops/text/align/op.h"
#include "tf_ops/ops/text/common/cpu/frame.h"
#include "tf_ops/ops/text/common/cpu/rows.h"

namespace seqops::text::align {
namespace {

class RowAligner {
 public:
  RowAligner(const Problem& problem, Workspace&)
      : problem_(problem),
        vocabulary_(problem.texts.vocabulary),
        viterbi_(problem.logits, problem.blank) {}

  Status Align(int64_t row) {
    SEQOPS_RETURN_IF_ERROR(ReadText(row));
    if (silent_.empty()) silent_ = vocabulary_.SilentClasses(problem_.blank);
    Frame frame(problem_.logits);
    const ctc::BestPathCost best_path = ReadFrames(row, frame);
    ReadWordBorders(row);
    viterbi_.Begin(row, ViewOf(frames_), spellings_);
    const double cost =
        !best_path.finite() ? INFINITY
        : problem_.slack > 0
            ? AlignNearAnchors(viterbi_, vocabulary_, problem_.slack)
            : viterbi_.Align(problem_.margin);
    problem_.log_probs[row] = best_path.LogProbOf(-cost);
    problem_.word_counts[row] =
        std::isfinite(cost) ? WriteWords(row, frame) : 0;
    return {};
  }

 private:
  bool is_written() const { return problem_.folding.size() > 0; }

  Status ReadText(int64_t row) {
    const Texts& texts = problem_.texts;
    if (is_written()) {
      if (!written_)
        written_.emplace(texts, problem_.folding, problem_.class_is_word);
      return written_->Read(row, text_, spellings_);
    }
    text_.Read(texts, row, problem_.class_is_word);
    return spellings_.Build(texts, text_) ? Status()
                                          : spellings_.Failure(texts, row);
  }

  // Lists the tokens of the text's spellings. Returns whether they are so few
  // that reading them alone is quicker than reading a frame.
  bool ListFewTokens() {
    constexpr int64_t kFloatsInACacheLine = 16;
    const int64_t most = problem_.logits.classes / kFloatsInACacheLine;
    if (problem_.needs_log_probs || most < kFloatsInACacheLine) return false;
    tokens_ = spellings_.Tokens();
    return int64_t(tokens_.size()) < most;
  }

  float BestOf(View<const int32_t> tokens, int64_t row, int64_t time) const {
    return VisitFloatType(problem_.logits.dtype, [&](auto type) {
      const auto* logits = problem_.logits.Frame<decltype(type)>(row, time);
      float best = -INFINITY;
      for (const int32_t id : tokens)
        best = std::max(best, ToFloat(logits[id]));
      return best;
    });
  }

  ctc::BestPathCost ReadFrames(int64_t row, Frame& frame) {
    const bool reads_few = ListFewTokens();
    ctc::BestPathCost cost;
    frames_.clear();
    for (int32_t t = 0, end = problem_.frames.End(row); t < end; ++t) {
      if (!problem_.frames.Unmasked(row, t)) continue;
      const float silence = BestOf(ViewOf(silent_), row, t);
      if (reads_few) {
        const float max = std::max(silence, BestOf(ViewOf(tokens_), row, t));
        cost.Add(std::isfinite(max) ? 0 : NAN);
        frames_.push_back({t, max, NAN, silence, int32_t(problem_.blank)});
      } else {
        frame.Read(row, t, end);
        cost.Add(frame.odds());
        frames_.push_back(
            {t, frame.max(), float(frame.odds()), silence, frame.best_class()});
      }
    }
    return cost;
  }

  void ReadWordBorders(int64_t row) {
    const auto has_a_border = [](const TidyText::Wildcard& wildcard) {
      return wildcard.begins_a_word || wildcard.ends_a_word;
    };
    const auto& wildcards = text_.wildcards;
    if (std::none_of(wildcards.begin(), wildcards.end(), has_a_border)) return;
    if (!borders_) borders_.emplace(vocabulary_, problem_.folding);
    for (UsedFrame& used : frames_) {
      used.word_start = BestOf(ViewOf(borders_->word_starts), row, used.index);
      used.word_end = BestOf(ViewOf(borders_->word_ends), row, used.index);
      used.marks = BestOf(ViewOf(borders_->marks), row, used.index);
    }
  }

  float Probability(int64_t row, UsedFrame used, int32_t token,
                    Frame& frame) const {
    if (std::isnan(used.odds)) {
      frame.Read(row, used.index, used.index + 1);
      used.max = frame.max();
      used.odds = frame.odds();
    }
    return used.ProbabilityOf(BestOf({&token, 1}, row, used.index));
  }

  // A row's words have room for one in each place of its text. Until PackWords,
  // their `first_byte` and `bytes` count letters in the row.
  int64_t WriteWords(int64_t row, Frame& frame) {
    const HostVector<TimedWord> words = TimeWords(
        viterbi_,
        {problem_.class_is_word, /*shares_gaps=*/is_written(),
         problem_.punctuation,
         [&](const UsedFrame& used, int32_t token) {
           return Probability(row, used, token, frame);
         },
         [&](const UsedFrame& used) {
           const View<const Letter> piece = vocabulary_.Piece(used.best_class);
           return std::any_of(piece.begin(), piece.end(),
                              [](const Letter& x) { return x.code != kSpace; });
         }});
    int64_t place = problem_.texts.rows.Begin(row);
    for (const TimedWord& word : words) {
      problem_.words[place] = {word.source, word.end_of_source - word.source,
                               word.start, word.end};
      problem_.confidences[place++] = word.confidence;
    }
    return words.size();
  }

  const Problem& problem_;
  const Vocabulary& vocabulary_;
  std::optional<WrittenText> written_;
  std::optional<WordBorders> borders_;
  TidyText text_;
  Spellings spellings_;
  HostVector<UsedFrame> frames_;
  HostVector<int32_t> silent_, tokens_;
  Viterbi viterbi_;
};

// Moves the rows' words together, and counts their places in bytes.
void PackWords(const Problem& problem) {
  const Texts& texts = problem.texts;
  int64_t count = 0, position = 0, byte = 0;
  const auto byte_at = [&](int64_t later) {
    for (; position < later; ++position)
      byte += texts.vocabulary.in_bytes ? 1 : Utf8Size(texts.codes[position]);
    return byte;
  };
  for (int64_t row = 0; row < texts.batch(); ++row) {
    const int64_t begin = texts.rows.Begin(row);
    for (int64_t i = begin; i < begin + problem.word_counts[row]; ++i) {
      Word word = problem.words[i];
      const int64_t first = begin + word.first_byte;
      word.first_byte = byte_at(first);
      word.bytes = byte_at(first + word.bytes) - word.first_byte;
      problem.words[count] = word;
      problem.confidences[count++] = problem.confidences[i];
    }
  }
  std::fill(problem.words.begin() + count, problem.words.end(), Word{});
  std::fill(problem.confidences.begin() + count, problem.confidences.end(), 0);
}

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : rows(problem, problem.logits.batch,
             WorkersFor((problem.logits.classes + 1000.0) *
                            problem.logits.batch * problem.logits.time,
                        threads),
             workspace) {}

  RowQueue<RowAligner> rows;
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  Scratch scratch(problem, pool.size(), workspace);
  SEQOPS_RETURN_IF_ERROR(RunRows(
      "Aligning the text", scratch.rows, pool,
      [&](int64_t row) { return problem.frames.End(row); },
      [](int64_t row, RowAligner& aligner) { return aligner.Align(row); }));
  PackWords(problem);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::align
