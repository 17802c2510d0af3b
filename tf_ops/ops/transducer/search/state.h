// What a transducer's search keeps between its rounds. A framework sees these
// records as arrays of int64, which it only hands from one op to the next.
//
// No op checks them, because a GPU would have to wait for the verdict in every
// round. So the code stays within its arrays whatever they hold.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_STATE_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_STATE_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/probabilities.h"

namespace seqops::transducer::search {

// Stands for log(0), so that a score is never infinite.
inline constexpr double kNever = -kLargestWeight;
constexpr bool IsPossible(double score) { return score > kNever / 2; }

constexpr int64_t Clamp(int64_t value, int64_t least, int64_t most) {
  return value < least ? least : value > most ? most : value;
}

// What some of the joiner's results have shown of themselves.
struct Findings {
  // The softmaxes that a model may end in, as HeadOf numbers them.
  static constexpr int kHeads = 3, kDurationHead = 1;

  SEQOPS_HOST_DEVICE Evidence OfHead(int head) const {
    const int bits = evidence >> 2 * head;
    return bits & 2   ? Evidence::kLogits
           : bits & 1 ? Evidence::kProbabilities
                      : Evidence::kNothing;
  }
  SEQOPS_HOST_DEVICE void Note(int head, Evidence seen) {
    evidence |= static_cast<int>(seen) << 2 * head;
  }
  SEQOPS_HOST_DEVICE bool ShowProbabilities() const {
    for (int head = 0; head < kHeads; ++head) {
      if (OfHead(head) == Evidence::kProbabilities) return true;
    }
    return false;
  }
  SEQOPS_HOST_DEVICE void Add(const Findings& later) {
    evidence |= later.evidence;
    has_nan |= later.has_nan;
    if (negative_place != 0) return;
    negative_place = later.negative_place;
    negative_value = later.negative_value;
  }

  // Two bits for each head.
  int32_t evidence;
  int32_t has_nan;
  // The first probability that was negative: 1 + its class, or -1 - its
  // duration's number, or 0 for none.
  int32_t negative_place;
  float negative_value;
};

struct Row {
  // The frames in use, and the frames of each row with their padding.
  int32_t length, time;
  // The earliest frame of its hypotheses, and how many tokens those have taken
  // in it. The row is finished once `now` reaches its length.
  int32_t now, taken;
  // The frames of earlier calls, and the rounds of this one.
  int32_t elapsed, rounds;
  Findings findings;
};

// Leads to a hypothesis's last token. It is round * S + slot for a Step of this
// call, or -1 - slot for the tokens that a slot had when the call began.
using Link = int64_t;

// The place of one hypothesis.
struct Slot {
  // The log-probability of its paths. An empty slot has kNever.
  double score;
  // A hash of its tokens.
  uint64_t key;
  Link link;
  // Where it stands, and how many tokens it has.
  int32_t frame, size;
  // Which of its row's S memories holds the predictor's results for it.
  int32_t memory;
  // Its first row of the next logits, if it goes on.
  int32_t cell;
};

// The token that a slot has taken in a round.
struct Step {
  // Or -1.
  int32_t token;
  // Its frame and the one after it, counted from the first call. With a
  // duration, the end may lie past the frames so far.
  int32_t start, end;
  float probability;
  Link previous;
};

inline constexpr int kStepColumns = 4;

template <typename Record>
inline constexpr int64_t kWordsOf = sizeof(Record) / sizeof(int64_t);

// All hypotheses of a batch.
struct State {
  SEQOPS_HOST_DEVICE Slot* SlotsOf(int64_t row) const {
    return slots + row * slots_in_row;
  }
  // Whether a round joins a slot with the frame this far ahead of it. The
  // others wait.
  SEQOPS_HOST_DEVICE bool Joins(int64_t row, int64_t slot,
                                int64_t ahead = 0) const {
    const Slot& own = SlotsOf(row)[slot];
    return IsPossible(own.score) && own.frame == rows[row].now &&
           own.frame + ahead < rows[row].length;
  }
  // Its index among the B * S memories.
  SEQOPS_HOST_DEVICE int64_t MemoryOf(int64_t row, int64_t slot) const {
    return row * slots_in_row +
           Clamp(SlotsOf(row)[slot].memory, 0, slots_in_row - 1);
  }

  int64_t batch, slots_in_row;
  Row* rows;    // [B]
  Slot* slots;  // [B, S]
};

}  // namespace seqops::transducer::search

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_STATE_H_
