// Follows each step of a beam search, and makes all that its loop needs from
// the step's results. ../beam_step/op.h explains the slots. No value is an
// error: a parent that is no beam counts as beam 0.

#ifndef TF_OPS_OPS_BEAM_FOLLOW_OP_H_
#define TF_OPS_OPS_BEAM_FOLLOW_OP_H_

#include <cstdint>

#include "tf_ops/ops/beam_step/op.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::beam_follow {

using beam_step::kBeamWidth;

// [B, S], as the step gave them.
inline constexpr Input kTokens = {"tokens", DType::kInt64};
inline constexpr Input kParents = {"parents", DType::kInt64};
using beam_step::kStatus;
// [B, W, L]: each beam's tokens before the step, if repeats are banned.
using beam_step::kSequences;

// [B, W]: the model's next input, and the index of each beam's parent among the
// B * W rows of the model's state.
inline constexpr Output kNextTokens = {"next_tokens", DType::kInt64};
inline constexpr Output kSources = {"sources", DType::kInt64};
// [B, S, 2]: each slot's token and parent, for the search's history.
inline constexpr Output kEntry = {"entry", DType::kInt64};
// [B, W, L + 1], or [B, W, 0] without kSequences.
inline constexpr Output kNextSequences = {"next_sequences", DType::kInt64};
// A scalar: whether any beam is live.
inline constexpr Output kGoesOn = {"goes_on", DType::kBool};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return {}; }
  bool empty() const { return false; }

  // Each row is an item, and one more looks for a live beam.
  int64_t items() const { return rows.bound + 1; }
  int64_t item_size() const { return 2 * slots + width * next_size; }
  template <typename Team>
  SEQOPS_DEVICE void Compute(int64_t row) const {
    if (row == rows.bound) {
      const bool any = itemwise::AnyOf<Team>(
          rows.in_use() * slots,
          [&](int64_t i) { return status[i] == beam_step::kLive; });
      if (Team::rank() == 0) *goes_on = any;
      return;
    }
    itemwise::Share<Team>(slots, [&](int64_t slot) {
      const int64_t i = row * slots + slot;
      entry[2 * i] = tokens[i];
      entry[2 * i + 1] = parents[i];
      if (slot >= width) return;
      next_tokens[row * width + slot] = tokens[i];
      sources[row * width + slot] = Source(row, slot);
    });
    for (int64_t beam = 0; beam < width && next_size > 0; ++beam) {
      const int64_t size = next_size - 1, from = Source(row, beam) * size;
      int64_t* to = next_sequences + (row * width + beam) * next_size;
      itemwise::Share<Team>(size,
                            [&](int64_t t) { to[t] = sequences[from + t]; });
      if (Team::rank() == 0) to[size] = tokens[row * slots + beam];
    }
  }

  SEQOPS_HOST_DEVICE int64_t Source(int64_t row, int64_t beam) const {
    const int64_t parent = parents[row * slots + beam];
    return row * width + (parent >= 0 && parent < width ? parent : 0);
  }

  Extent rows;
  int64_t width, slots, next_size;
  const int64_t *tokens, *parents, *status;
  Ints sequences;

  int64_t *next_tokens, *sources, *entry, *next_sequences;
  bool* goes_on;
};

}  // namespace seqops::beam_follow

#endif  // TF_OPS_OPS_BEAM_FOLLOW_OP_H_
