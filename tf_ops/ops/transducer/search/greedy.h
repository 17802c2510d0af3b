// The second half of a greedy round. A row skips its next blanks and takes the
// token after them. So the predictor, which costs the most, runs about once for
// each token and not for each frame.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_GREEDY_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_GREEDY_H_

#include <cstdint>

#include "tf_ops/ops/transducer/search/steps.h"

namespace seqops::transducer::search::round {

// One thread does a row.
SEQOPS_HOST_DEVICE inline void AdvanceGreedily(const Problem& problem,
                                               const Readings& readings,
                                               int64_t row) {
  const Row& own = problem.in.rows[row];
  const int64_t window = problem.out.window();
  Slot slot = problem.in.slots[row];
  Findings findings = own.findings;
  int64_t ahead = 0, taken = own.taken, token_ahead = -1;

  while (token_ahead < 0 && ahead < window && problem.in.Joins(row, 0, ahead)) {
    const int64_t reading = row * window + ahead;
    findings.Add(readings.FindingsOf(reading));
    if (findings.has_nan) break;
    const double* log_probs = readings.LogProbs(reading);
    const bool is_token =
        readings.Tokens(reading)[0] >= 0 && log_probs[1] > log_probs[0];
    int64_t move = 1;
    if (is_token && taken >= problem.max_tokens_per_frame) {
      slot.score += ForcedBlank(log_probs[0]);
    } else {
      slot.score += log_probs[is_token];
      move = problem.modified;
      if (problem.logits.durations > 0) {
        const double* of_durations = readings.DurationLogProbs(reading);
        int best = 0;
        for (int j = 1; j < problem.logits.durations; ++j) {
          if (of_durations[j] > of_durations[best]) best = j;
        }
        slot.score += of_durations[best];
        move = problem.Duration(best);
      }
      if (is_token) token_ahead = ahead;
      if (!is_token && move == 0) move = 1;
    }
    ahead += move;
    taken = move == 0 ? taken + 1 : 0;
  }

  const int64_t start = slot.frame;
  slot.frame = start + ahead;
  PutSlot(problem.out, row, 0, 0, findings.has_nan ? EmptySlot() : slot);
  if (token_ahead >= 0) {
    AddToken(problem, readings, row, 0, row * window + token_ahead, 1,
             start + token_ahead);
  }
  PutRow(problem, row, slot.frame, taken, findings);
}

}  // namespace seqops::transducer::search::round

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_GREEDY_H_
