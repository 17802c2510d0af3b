// Makes a row's first state, from nothing or from a carry.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_START_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_START_H_

#include <cstdint>

#include "tf_ops/ops/transducer/search/op.h"
#include "tf_ops/ops/transducer/search/team.h"

namespace seqops::transducer::search {

inline constexpr int32_t kNoFrame = kLargestIndex;

// Gives a slot its hypothesis, and notes that it has taken no token.
SEQOPS_HOST_DEVICE inline void PutSlot(const Outputs& out, int64_t row,
                                       int slot, int parent,
                                       const Slot& hypothesis) {
  const int64_t i = row * out.state.slots_in_row + slot;
  out.state.slots[i] = hypothesis;
  out.steps[i] = {-1, 0, 0, 0, 0};
  out.parents[i] = parent;
  out.new_tokens[i] = -1;
}

constexpr Slot EmptySlot() { return {kNever, 0, 0, 0, 0, 0, 0}; }

// Returns the earliest frame of a row's hypotheses, or kNoFrame.
template <typename Team>
SEQOPS_HOST_DEVICE int32_t EarliestFrame(Team team, const State& state,
                                         int64_t row) {
  const auto earlier = [](int32_t a, int32_t b) { return a < b ? a : b; };
  int32_t frame = kNoFrame;
  ForEach(team, state.slots_in_row, [&](int s) {
    const Slot& slot = state.SlotsOf(row)[s];
    if (IsPossible(slot.score)) frame = earlier(frame, slot.frame);
  });
  return team.Reduce(frame, earlier);
}

namespace start {

// The padding comes last, so a binary search finds where it begins.
SEQOPS_HOST_DEVICE inline int32_t CountTokens(const PastSteps& past,
                                              int64_t slot) {
  int64_t count = 0;
  for (int64_t end = past.width; count < end;) {
    const int64_t middle = (count + end) / 2;
    if (past.Of(slot, 0)[middle] < 0) {
      end = middle;
    } else {
      count = middle + 1;
    }
  }
  return count;
}

template <typename Team>
SEQOPS_HOST_DEVICE void StartRow(Team team, const Problem& problem,
                                 int64_t row) {
  const State& state = problem.out.state;
  const int64_t first = row * state.slots_in_row, time = problem.time.in_use();
  const int64_t length =
      row < problem.rows.in_use() ? problem.lengths.At(row, time) : 0;
  const double* scores = problem.scores;
  // Only a GPU, which works before it has refused one, meets a bad length.
  const bool is_spoilt =
      !LengthFits(length, time) || (scores && scores[first] != scores[first]);

  ForEach(team, state.slots_in_row, [&](int s) {
    const int64_t i = first + s;
    const double score = scores ? scores[i] : s == 0 ? 0 : kNever;
    Slot slot = EmptySlot();
    if (IsPossible(score) && !is_spoilt) {
      slot.score = score;
      slot.key = problem.keys.At(i, 0);
      slot.link = -1 - s;
      slot.frame = Clamp(problem.ahead.At(i, 0), 0, kLongestDuration);
      slot.size = CountTokens(problem.past, i);
      slot.memory = s;
    }
    PutSlot(problem.out, row, s, s, slot);
  });
  const int32_t now = EarliestFrame(team, state, row);
  if (team.rank() != 0) return;

  Row own = {};
  own.length = Clamp(length, 0, time);
  own.time = time;
  own.now = now;
  own.elapsed = problem.elapsed.At(row, 0);
  own.findings.has_nan = is_spoilt;
  // The few durations of a short chunk's few cells can sum to 1 by chance,
  // which over a long stream would happen. So only the first chunk tries the
  // durations by themselves.
  if (own.elapsed > 0) {
    own.findings.Note(Findings::kDurationHead, Evidence::kLogits);
  }
  state.rows[row] = own;
}

}  // namespace start
}  // namespace seqops::transducer::search

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_START_H_
