// The language model as a search asks it: a word at a time, after histories
// that it knows by number.
//
// Several of the model's words may be one word of the text, as "New" and "new"
// are if case is ignored. Their probabilities add up. So a history is all the
// readings of the words so far that the model tells apart, each with its share.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_MODEL_READER_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_MODEL_READER_H_

#include <array>
#include <cstdint>

#include "tf_ops/core/hash.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/ngram/model.h"
#include "tf_ops/ops/text/search/cpu/cells.h"

namespace seqops::text::search {

// A probability of 0 is lifted to this logarithm, so that an alpha of 0 cancels
// it.
inline constexpr double kLeastLogProb = -1e30;

class ModelReader {
 public:
  struct Answer {
    uint64_t history_key;
    ngram::Id word = ngram::kNoId;
    int32_t next_history;
    double log_prob;  // log10
  };

  // With no table, or one that does not open, only history 0 exists.
  ModelReader(View<const uint32_t> table, View<const int32_t> twins);

  bool is_open() const { return is_open_; }
  Status status() const { return is_open_ ? model_.status() : opened_; }
  double UnknownLogProb() const;
  ngram::Id sentence_end() const { return model_.sentence_end(); }

  // Makes history 0 the start of a sentence, and all others invalid.
  void Begin();
  // Equal for equal histories.
  uint64_t KeyOf(int32_t history) const { return histories_[history].key; }

  void Save(int32_t history, CellWriter& cells) const;
  // Returns the new number of a history that was saved.
  int32_t Load(CellReader& cells);

  // A word's end is tried again in frame after frame, so answers are kept.
  const Answer& Ask(int32_t history, ngram::Id word) {
    const uint64_t key = KeyOf(history);
    Answer& answer = answers_[Mix(key * kGoldenRatio, word) % answers_.size()];
    if (answer.history_key == key && answer.word == word) return answer;
    return answer = Compute(history, word);
  }
  // Lets several questions wait for memory together.
  void Prefetch(int32_t history, ngram::Id word) {
    const int64_t reading = histories_[history].first_reading;
    model_.Prefetch(ids_.data() + reading * (model_.order() - 1), word);
  }

 private:
  struct Reading {
    uint64_t key;
    double log_share;
  };
  struct History {
    uint64_t key;
    int64_t first_reading, end_of_readings;
  };

  Answer Compute(int32_t history, ngram::Id word);
  // Adds a word to a reading. The result joins those from `first_new` on.
  void Extend(int64_t reading, ngram::Id word, int64_t first_new);
  // Returns 0 after the last.
  ngram::Id NextTwin(ngram::Id word) const;

  ngram::Model model_;
  const View<const int32_t> twins_;
  Status opened_;
  bool is_open_ = false;
  HostVector<History> histories_;
  HostVector<Reading> readings_;
  HostVector<ngram::Id> ids_;  // [readings][order - 1]
  std::array<Answer, 1024> answers_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_MODEL_READER_H_
