// What greedy search and a beam do alike when a hypothesis takes a step.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_STEPS_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_STEPS_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/ops/transducer/search/readings.h"
#include "tf_ops/ops/transducer/search/start.h"

namespace seqops::transducer::search::round {

// After max_tokens_per_frame, a row takes the blank even if the model rules it
// out. Returns the log-probability that this counts as.
constexpr double ForcedBlank(double log_prob) {
  return log_prob > -1e4 ? log_prob : -1e4;
}

// The product wraps around, and the shift brings its high bits back into play.
// A carry holds these keys, so the portable twin has the same formula.
constexpr uint64_t KeyAfter(uint64_t key, int32_t token) {
  const uint64_t shifted = static_cast<int64_t>(key) >> 29;
  return ((key ^ shifted) + token + 1) * 0x2545f4914f6cdd1d;
}

// Notes that a slot, which PutSlot has filled, has taken the token in a column
// of a reading's log-probabilities. It did so in frame `start`.
SEQOPS_HOST_DEVICE inline void AddToken(const Problem& problem,
                                        const Readings& readings, int64_t row,
                                        int slot, int64_t reading, int column,
                                        int64_t start) {
  const Row& own = problem.in.rows[row];
  const int64_t slots = problem.in.slots_in_row, i = row * slots + slot;
  Slot& hypothesis = problem.out.state.slots[i];
  const int32_t token = readings.Tokens(reading)[column - 1];
  const int64_t end = Clamp(hypothesis.frame, start + 1, kLargestIndex);
  problem.out.new_tokens[i] = token;
  problem.out.steps[i] = {token, static_cast<int32_t>(own.elapsed + start),
                          static_cast<int32_t>(own.elapsed + end),
                          expf(readings.LogProbs(reading)[column]),
                          hypothesis.link};
  hypothesis.link = own.rounds * slots + slot;
  hypothesis.size += hypothesis.size < kLargestIndex;
}

SEQOPS_HOST_DEVICE inline void PutRow(const Problem& problem, int64_t row,
                                      int64_t now, int64_t taken,
                                      const Findings& findings) {
  Row next = problem.in.rows[row];
  next.now = now;
  next.taken = taken;
  next.rounds += next.rounds < kLargestIndex;
  next.findings = findings;
  problem.out.state.rows[row] = next;
}

}  // namespace seqops::transducer::search::round

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_STEPS_H_
