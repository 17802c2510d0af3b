// How a row chooses among its beams' continuations, on any device.
//
// A kernel first reads the logits, and lists each beam's best tokens. Then it
// merges a row's lists, and RowFiller takes the candidates in that order.

#ifndef TF_OPS_OPS_BEAM_STEP_CHOICE_H_
#define TF_OPS_OPS_BEAM_STEP_CHOICE_H_

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "tf_ops/ops/beam_step/op.h"

namespace seqops::beam_step {

// An entry of a beam's list. A logit of -inf ends the list.
struct Pick {
  SEQOPS_HOST_DEVICE static Pick None() { return {-INFINITY, 0}; }
  SEQOPS_HOST_DEVICE bool exists() const { return logit > -INFINITY; }
  SEQOPS_HOST_DEVICE bool Beats(const Pick& other) const {
    return logit != other.logit ? logit > other.logit : token < other.token;
  }

  float logit;
  int32_t token;
};

// A token's log-probability is its logit - max - log_sum. The maximum is NaN if
// the logits hold NaN or +inf.
struct Normalizer {
  float max = 0;
  float log_sum = 0;
};

SEQOPS_HOST_DEVICE inline int32_t IdleToken(const Problem& problem) {
  const int64_t end = problem.end_count > 0 ? problem.end_tokens[0] : 0;
  return end >= 0 && end < problem.vocabulary ? end : 0;
}

// The whole list of a beam that is not free. With a default Normalizer, it adds
// nothing to the score.
SEQOPS_HOST_DEVICE inline Pick OnlyPick(const Problem& problem, int64_t row,
                                        int64_t beam) {
  switch (problem.status[problem.Slot(row, beam)]) {
    case kLive:
      return {0, static_cast<int32_t>(problem.PromptToken(row, beam))};
    case kEnded:
      return {0, IdleToken(problem)};
    default:
      return Pick::None();
  }
}

// What beams are ranked by. It is never NaN or -inf.
SEQOPS_HOST_DEVICE inline float Score(const Slots& problem, int64_t row,
                                      float log_prob, int64_t length) {
  const float penalty = *problem.length_penalty;
  const float divisor =
      penalty == 0 ? 1 : powf(problem.PenaltyBase(row, length), penalty);
  return log_prob == 0 ? 0 : fmaxf(log_prob / divisor, -FLT_MAX);
}

// A beam with one more token, or an ended beam as it is.
struct Candidate {
  SEQOPS_HOST_DEVICE static Candidate None() {
    return {-INFINITY, 0, 0, 0, Pick::None()};
  }
  SEQOPS_HOST_DEVICE static Candidate Of(const Problem& problem, int64_t row,
                                         int64_t slot, Pick pick,
                                         Normalizer normalizer) {
    const int64_t i = problem.Slot(row, slot);
    const float log_prob = problem.log_probs[i] +
                           (pick.logit - normalizer.max - normalizer.log_sum);
    if (!(log_prob >= -FLT_MAX)) return None();
    const uint32_t length =
        problem.Length(row, slot) + (problem.status[i] == kLive);
    return {Score(problem, row, log_prob, length), log_prob, length,
            static_cast<int32_t>(slot), pick};
  }

  SEQOPS_HOST_DEVICE bool exists() const { return score > -INFINITY; }
  // A tie goes to the better parent.
  SEQOPS_HOST_DEVICE bool Beats(const Candidate& other) const {
    if (score != other.score) return score > other.score;
    return parent != other.parent ? parent < other.parent
                                  : pick.Beats(other.pick);
  }

  float score, log_prob;
  uint32_t length;
  int32_t parent;
  Pick pick;
};

// Whether the settings, which all rows share, mark every row.
SEQOPS_HOST_DEVICE inline bool HasBadSettings(const Problem& problem) {
  bool bad = !(fabsf(*problem.length_penalty) <= FLT_MAX);
  for (int64_t i = 0; i < problem.end_count; ++i) {
    bad |= !LengthFits(problem.end_tokens[i], problem.vocabulary - 1);
  }
  return bad;
}

SEQOPS_HOST_DEVICE inline bool MarksRow(const Problem& problem, int64_t row,
                                        int64_t beam, Normalizer normalizer) {
  const int64_t status = problem.status[problem.Slot(row, beam)];
  return status == kMarked || normalizer.max != normalizer.max ||
         (status == kLive &&
          problem.PromptToken(row, beam) >= problem.vocabulary);
}

// Writes the outputs of one row. On a GPU, all threads of a warp run it in
// step, so that they can search together, and only one of them writes.
class RowFiller {
 public:
  SEQOPS_HOST_DEVICE RowFiller(const Problem& problem, int64_t row, bool writes)
      : problem_(problem), row_(row), writes_(writes) {}

  SEQOPS_HOST_DEVICE void Mark(SlotStatus status = kMarked) const {
    Clear(0, problem_.slots, status);
  }

  // `next()` gives the row's candidates, best first, and then None.
  template <typename Next>
  SEQOPS_HOST_DEVICE void Fill(Next next) {
    const int64_t width = problem_.width;
    int64_t filled = 0;
    for (int64_t rank = 0; filled < width; ++rank) {
      const Candidate candidate = next();
      if (!candidate.exists()) break;
      const bool ends = Ends(candidate);
      if (!ends || !problem_.keep_finished) {
        Write(filled++, candidate, ends ? kEnded : kLive);
      } else if (rank < width) {
        // Only a beam that has earned a slot may leave it for the pool.
        KeepPoolDownTo(candidate.score);
        AddToPool(candidate);
      }
    }
    Clear(filled, width, kMissing);
    if (!problem_.keep_finished) return;
    KeepPoolDownTo(-INFINITY);
    Clear(width + pooled_, 2 * width, kMissing);
    if (writes_ && pooled_ == width) DropHopelessBeams(filled);
  }

 private:
  // An end token in a prompt ends nothing.
  SEQOPS_HOST_DEVICE bool Ends(const Candidate& candidate) const {
    return problem_.IsFree(row_, candidate.parent)
               ? problem_.IsEnd(candidate.pick.token)
               : problem_.status[problem_.Slot(row_, candidate.parent)] ==
                     kEnded;
  }

  // Moves on through the old pool, as far as its scores are at least `score`.
  SEQOPS_HOST_DEVICE void KeepPoolDownTo(float score) {
    for (; passed_ < problem_.width; ++passed_) {
      const int64_t slot = problem_.width + passed_;
      if (problem_.status[problem_.Slot(row_, slot)] != kEnded) continue;
      const Candidate old =
          Candidate::Of(problem_, row_, slot, {0, IdleToken(problem_)}, {});
      if (!old.exists()) continue;
      if (old.score < score) return;
      AddToPool(old);
    }
  }

  SEQOPS_HOST_DEVICE void AddToPool(const Candidate& candidate) {
    if (pooled_ == problem_.width) return;
    Write(problem_.width + pooled_++, candidate, kEnded);
    worst_in_pool_ = candidate.score;
  }

  // A log-probability never rises. So a beam's best score comes at its next
  // step or at its last, depending on the sign of the penalty.
  SEQOPS_HOST_DEVICE void DropHopelessBeams(int64_t count) const {
    const int64_t last = *problem_.max_length;
    for (int64_t beam = 0; beam < count; ++beam) {
      const int64_t i = problem_.Slot(row_, beam);
      const float log_prob = problem_.next_log_probs[i];
      const int64_t soonest = std::min(problem_.next_lengths[i] + 1, last);
      const float hope = fmaxf(Score(problem_, row_, log_prob, soonest),
                               Score(problem_, row_, log_prob, last));
      if (hope <= worst_in_pool_) Clear(beam, beam + 1, kMissing);
    }
  }

  SEQOPS_HOST_DEVICE void Write(int64_t slot, const Candidate& candidate,
                                SlotStatus status) const {
    if (!writes_) return;
    const int64_t i = problem_.Slot(row_, slot);
    problem_.tokens[i] = candidate.pick.token;
    problem_.parents[i] = candidate.parent;
    problem_.next_status[i] = status;
    problem_.next_lengths[i] = candidate.length;
    problem_.next_log_probs[i] = candidate.log_prob;
  }

  SEQOPS_HOST_DEVICE void Clear(int64_t begin, int64_t end,
                                SlotStatus status) const {
    Candidate nothing = Candidate::None();
    nothing.pick.token = IdleToken(problem_);
    for (int64_t slot = begin; slot < end; ++slot) Write(slot, nothing, status);
  }

  const Problem& problem_;
  const int64_t row_;
  const bool writes_;
  int64_t pooled_ = 0;  // The size of the new pool.
  int64_t passed_ = 0;  // The slots of the old pool that have been dealt with.
  float worst_in_pool_ = 0;
};

}  // namespace seqops::beam_step

#endif  // TF_OPS_OPS_BEAM_STEP_CHOICE_H_
