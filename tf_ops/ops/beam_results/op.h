// Ends a beam search: takes the best W of each row's beams and pool, and traces
// their tokens back. ../beam_step/op.h explains the slots.
//
// It also raises the search's errors. A step only marks the rows that they
// spoil, so that a GPU need not wait for a check in each round of the loop.

#ifndef TF_OPS_OPS_BEAM_RESULTS_OP_H_
#define TF_OPS_OPS_BEAM_RESULTS_OP_H_

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "tf_ops/ops/beam_step/choice.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::beam_results {

// [T, B, S, 2]: each step's tokens and parents, where T is max_length. The op
// also takes the inputs that beam_step::Slots reads, as the last step left
// them.
inline constexpr Input kHistory = {"history", DType::kInt64};
// Scalars: how many steps were taken, and how many logits a beam had.
inline constexpr Input kSteps = {"steps", {"Tsteps", kIntTypes}};
inline constexpr Input kVocabulary = {"vocabulary", DType::kInt64};

// [B, W, T], padded with the first end token, or -1 if there is none.
inline constexpr Output kTokens = {"tokens", DType::kInt64};
// The others are [B, W]. A missing beam has length 0, a score of -inf and slot
// -1. A marked row has NaN and -1 throughout.
inline constexpr Output kBeamLengths = {"beam_lengths", DType::kInt32};
inline constexpr Output kScores = {"scores", DType::kFloat32};
inline constexpr Output kSlots = {"slots", DType::kInt64};

const Op& Definition();

// Goes through a row's beams and pool together, best first.
class Ranking {
 public:
  SEQOPS_HOST_DEVICE Ranking(const beam_step::Slots& slots, int64_t row)
      : slots_(slots), row_(row), pooled_(slots.width) {}

  // Returns the next slot, or -1. The pool wins a tie.
  SEQOPS_HOST_DEVICE int64_t Next() {
    while (beam_ < slots_.width && IsEmpty(beam_)) ++beam_;
    while (pooled_ < slots_.slots && IsEmpty(pooled_)) ++pooled_;
    const bool has_beam = beam_ < slots_.width;
    if (pooled_ == slots_.slots) return has_beam ? beam_++ : -1;
    return has_beam && ScoreOf(beam_) > ScoreOf(pooled_) ? beam_++ : pooled_++;
  }

  SEQOPS_HOST_DEVICE float ScoreOf(int64_t slot) const {
    return beam_step::Score(slots_, row_,
                            slots_.log_probs[slots_.Slot(row_, slot)],
                            slots_.Length(row_, slot));
  }

 private:
  SEQOPS_HOST_DEVICE bool IsEmpty(int64_t slot) const {
    return slots_.status[slots_.Slot(row_, slot)] <= beam_step::kMissing;
  }

  const beam_step::Slots& slots_;
  const int64_t row_;
  int64_t beam_ = 0, pooled_;  // The next slot of each.
};

enum class PromptFault { kNone, kNoToken, kAfterPadding, kTooLate, kUnknown };

struct Problem : beam_step::Slots {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return batch == 0; }

  SEQOPS_HOST_DEVICE bool IsRefused(int64_t row) const {
    return row < rows.in_use() && status[Slot(row, 0)] == beam_step::kRefused;
  }
  SEQOPS_HOST_DEVICE bool HasBadPenalty() const {
    return !(fabsf(*length_penalty) <= FLT_MAX);
  }
  SEQOPS_HOST_DEVICE bool IsBadEnd(int64_t i) const {
    return end_tokens[i] < 0 || end_tokens[i] >= *vocabulary;
  }
  // `i` counts through the whole batch.
  SEQOPS_HOST_DEVICE PromptFault FaultInPrompt(int64_t i) const {
    const int64_t token = prompt[i], position = i % prompt_size;
    if (token < -1) return PromptFault::kNoToken;
    if (token == -1) return PromptFault::kNone;
    if (position > 0 && prompt[i - 1] < 0) return PromptFault::kAfterPadding;
    if (position >= time) return PromptFault::kTooLate;
    return token >= *vocabulary ? PromptFault::kUnknown : PromptFault::kNone;
  }
  // Whether entry i of any array is one that CheckValues refuses.
  SEQOPS_HOST_DEVICE bool IsBad(int64_t i) const {
    return HasBadPenalty() || *vocabulary <= 0 || IsRefused(i) ||
           (i < end_count && IsBadEnd(i)) ||
           (i < batch * prompt_size && FaultInPrompt(i) != PromptFault::kNone);
  }

  int64_t items() const { return batch; }
  int64_t item_size() const { return width * (time + 1); }
  // All threads go through the ranking in step, and each traces its own beams.
  template <typename Team>
  SEQOPS_DEVICE void Compute(int64_t row) const {
    const bool marked =
        itemwise::AnyOf<Team>(prompt_size,
                              [&](int64_t j) {
                                return FaultInPrompt(row * prompt_size + j) !=
                                       PromptFault::kNone;
                              }) ||
        status[Slot(row, 0)] < beam_step::kMissing;
    Ranking ranking(*this, row);
    for (int64_t first = 0; first < width; first += Team::size()) {
      int64_t slot = -1;
      for (int k = 0; k < Team::size() && first + k < width && !marked; ++k) {
        const int64_t next = ranking.Next();
        if (k == Team::rank()) slot = next;
      }
      if (first + Team::rank() >= width) break;
      const int64_t i = row * width + first + Team::rank();
      const int64_t length = slot < 0 ? 0 : Length(row, slot);
      chosen[i] = slot;
      beam_lengths[i] = marked ? -1 : length;
      scores[i] = marked ? NAN : slot < 0 ? -INFINITY : ranking.ScoreOf(slot);
      const int64_t padding = marked || end_count == 0 ? -1 : end_tokens[0];
      Trace(row, slot, length, padding, tokens + i * time);
    }
  }

  SEQOPS_HOST_DEVICE void Trace(int64_t row, int64_t slot, int64_t length,
                                int64_t padding, int64_t* beam) const {
    const int64_t taken = steps[0];
    for (int64_t t = time - 1; t >= 0; --t) {
      int64_t token = padding;
      if (t < taken && slot >= 0 && slot < slots) {
        const int64_t* entry = history + 2 * Slot(t * batch + row, slot);
        if (t < length) token = entry[0];
        slot = entry[1];
      }
      beam[t] = token;
    }
  }

  int64_t time;
  const int64_t* history;
  Ints steps;
  const int64_t* vocabulary;

  int64_t* tokens;
  int32_t* beam_lengths;
  float* scores;
  int64_t* chosen;
};

}  // namespace seqops::beam_results

#endif  // TF_OPS_OPS_BEAM_RESULTS_OP_H_
