// Aligns each row, and turns its path into words.

#include <algorithm>
#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/common/cpu/log_sum.h"
#include "tf_ops/ops/text/align/cpu/viterbi.h"
#include "tf_ops/ops/text/align/op.h"
#include "tf_ops/ops/text/common/cpu/frame.h"
#include "tf_ops/ops/text/common/cpu/rows.h"

namespace seqops::text::align {
namespace {

// Writes one row's words, which have room for one in each place of its text.
// Until PackWords, their `first_byte` and `bytes` count letters in the row.
class WordWriter {
 public:
  WordWriter(const Problem& problem, int64_t row, const Spellings& spellings,
             int32_t first_frame)
      : words_(problem.words.From(problem.texts.rows.Begin(row))),
        confidences_(problem.confidences.From(problem.texts.rows.Begin(row))),
        spellings_(spellings),
        last_end_(first_frame) {}

  // Adds a token that has the frames [start, end).
  void Add(const Viterbi::State& arc, int32_t start, int32_t end, float peak) {
    for (int32_t cursor = arc.from; cursor < arc.to; ++cursor) {
      AddWildcards(cursor, spellings_.IsSpace(cursor) ? kNotYet : start);
      if (spellings_.IsSpace(cursor)) {
        EndWord();
        continue;
      }
      const int32_t source = spellings_.SourceOf(cursor);
      if (spellings_.IsSplit(cursor)) EndWord();
      if (!in_word_) Begin({source, 0, start, end}, peak);
      in_word_ = true;
      Word& word = words_[count_ - 1];
      word.bytes = source + 1 - word.first_byte;
      word.end = last_end_ = end;
      confidences_[count_ - 1] = std::min(confidences_[count_ - 1], peak);
    }
  }

  void EndWord() { in_word_ = false; }

  // Returns the number of words.
  int64_t Finish(int32_t end_of_frames) {
    AddWildcards(spellings_.last_cursor(), end_of_frames);
    return count_;
  }

 private:
  static constexpr int32_t kNotYet = -1;

  void Begin(Word word, float confidence) {
    words_[count_] = word;
    confidences_[count_++] = confidence;
  }

  // A wildcard has all frames between its neighbours, so it waits for the start
  // of the next word.
  void AddWildcards(int32_t cursor, int32_t next_start) {
    const auto& wildcards = spellings_.wildcards();
    for (; next_start != kNotYet && wildcards_done_ < wildcards.size() &&
           wildcards[wildcards_done_].cursor <= cursor;
         ++wildcards_done_) {
      const int32_t end = std::max(last_end_, next_start);
      const Spellings::Wildcard wildcard = wildcards[wildcards_done_];
      Begin({wildcard.source, wildcard.size, last_end_, end}, 0);
      last_end_ = end;
      EndWord();
    }
  }

  const View<Word> words_;
  const View<float> confidences_;
  const Spellings& spellings_;
  int64_t count_ = 0;
  size_t wildcards_done_ = 0;
  int32_t last_end_;
  bool in_word_ = false;
};

class RowAligner {
 public:
  RowAligner(const Problem& problem, Workspace&)
      : problem_(problem), viterbi_(problem.logits, problem.blank) {}

  Status Align(int64_t row) {
    SEQOPS_RETURN_IF_ERROR(spellings_.Build(problem_.texts, row));
    if (silent_.empty()) ListSilentClasses();
    Frame frame(problem_.logits);
    const ctc::BestPathCost best_path = ReadFrames(row, frame);
    const View<const UsedFrame> frames(frames_.data(), frames_.size());
    const double cost =
        best_path.finite()
            ? viterbi_.Align(row, frames, spellings_, problem_.margin)
            : INFINITY;
    problem_.log_probs[row] = best_path.LogProbOf(-cost);
    problem_.word_counts[row] =
        std::isfinite(cost) ? WriteWords(row, frame) : 0;
    return {};
  }

 private:
  void ListSilentClasses() {
    const Vocabulary& vocabulary = problem_.texts.vocabulary;
    for (int32_t token = 0; token < vocabulary.classes(); ++token) {
      if (token == problem_.blank || vocabulary.Piece(token).size() == 0) {
        silent_.push_back(token);
      }
    }
  }

  // Lists the tokens of the text's spellings. Returns whether they are so few
  // that reading them alone is quicker than reading a frame.
  bool ListFewTokens() {
    constexpr int64_t kFloatsInACacheLine = 16;
    const int64_t most = problem_.logits.classes / kFloatsInACacheLine;
    if (problem_.needs_log_probs || most < kFloatsInACacheLine) return false;
    tokens_.clear();
    for (const auto& arc : spellings_.arcs()) tokens_.push_back(arc.token);
    std::sort(tokens_.begin(), tokens_.end());
    tokens_.erase(std::unique(tokens_.begin(), tokens_.end()), tokens_.end());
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
      const float silence =
          BestOf({silent_.data(), int64_t(silent_.size())}, row, t);
      if (reads_few) {
        const float max = std::max(
            silence, BestOf({tokens_.data(), int64_t(tokens_.size())}, row, t));
        cost.Add(std::isfinite(max) ? 0 : NAN);
        frames_.push_back({t, max, NAN, silence});
      } else {
        frame.Read(row, t, end);
        cost.Add(frame.odds());
        frames_.push_back({t, frame.max(), float(frame.odds()), silence});
      }
    }
    return cost;
  }

  float Probability(int64_t row, UsedFrame used, int32_t token,
                    Frame& frame) const {
    if (std::isnan(used.odds)) {
      frame.Read(row, used.index, used.index + 1);
      used.max = frame.max();
      used.odds = frame.odds();
    }
    const float logit = BestOf({&token, 1}, row, used.index);
    return std::exp(logit - used.max) / (1 + used.odds);
  }

  int64_t WriteWords(int64_t row, Frame& frame) {
    const int64_t count = frames_.size();
    WordWriter writer(problem_, row, spellings_, count ? frames_[0].index : 0);
    for (int64_t first = 0, last; first < count; first = last) {
      const Viterbi::State& state = viterbi_.StateAt(first);
      float peak = 0;
      for (last = first; last < count && &viterbi_.StateAt(last) == &state;
           ++last) {
        if (state.is_blank) continue;
        peak =
            std::max(peak, Probability(row, frames_[last], state.token, frame));
      }
      writer.Add(state, frames_[first].index, frames_[last - 1].index + 1,
                 peak);
      if (problem_.class_is_word) writer.EndWord();
    }
    return writer.Finish(count ? frames_.back().index + 1 : 0);
  }

  const Problem& problem_;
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
