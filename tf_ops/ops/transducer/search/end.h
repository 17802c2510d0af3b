// Finds a row's best result, traces its tokens back, and writes the carry.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_END_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_END_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/transducer/search/op.h"
#include "tf_ops/ops/transducer/search/ranking.h"

namespace seqops::transducer::search::end {

// Where a slot's tokens come from.
struct Origin {
  // The slot that its hypothesis had when the call began, and how many tokens
  // it had then.
  int32_t slot, past;
};

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : origins(
            workspace.Take<Origin>(problem.in.batch * problem.in.slots_in_row)
                .data()) {}

  Origin* origins;  // [B, S]
};

// Calls `visit(position, step)` for each token that a slot has taken in this
// call, from the last to the first.
template <typename Visit>
SEQOPS_HOST_DEVICE Origin TraceBack(const Problem& problem, int64_t row,
                                    int slot, Visit visit) {
  const int64_t slots = problem.in.slots_in_row;
  const Slot& own = problem.in.SlotsOf(row)[slot];
  int64_t size = own.size;
  Link link = own.link;
  // Links only lead to earlier ones, so this ends whatever they hold.
  for (Link limit = problem.rounds * slots;
       size > 0 && link >= 0 && link < limit;) {
    const Step& step =
        problem.steps[(link / slots * problem.in.batch + row) * slots +
                      link % slots];
    if (--size < problem.width) visit(size, step);
    limit = link;
    link = step.previous;
  }
  const int64_t most =
      problem.past.width < problem.width ? problem.past.width : problem.width;
  return {static_cast<int32_t>(Clamp(~link, 0, slots - 1)),
          static_cast<int32_t>(Clamp(size, 0, most))};
}

// Writes the score of each slot's result, and returns the best.
template <typename Team>
SEQOPS_HOST_DEVICE Pick ScoreResults(Team team, const Problem& problem,
                                     int64_t row, bool is_spoilt) {
  const int slots = problem.in.slots_in_row;
  const int64_t first = row * slots;
  const auto score_of = [&](int s) {
    const double score = problem.in.slots[first + s].score;
    return problem.endings ? score + problem.endings[first + s] : score;
  };
  const auto key_of = [&](int s) {
    return problem.result_keys.At(first + s, problem.in.slots[first + s].key);
  };
  return FindBest(team, slots, [&](int own) {
    const auto is_same = [&](int s) { return key_of(s) == key_of(own); };
    const double result = AddUpEquals(own, slots, score_of, is_same);
    problem.results[first + own] = is_spoilt ? NAN : result;
    return Pick{result, own, 0};
  });
}

// Writes the tokens of every slot, and those of slot `best` again as the
// result. With a negative `best`, the result has none.
template <typename Team>
SEQOPS_HOST_DEVICE void WriteTokens(Team team, const Problem& problem,
                                    const Scratch& scratch, int64_t row,
                                    int best) {
  const int slots = problem.in.slots_in_row, columns = problem.columns;
  const int64_t first = row * slots, width = problem.width;
  int32_t* tokens = problem.tokens + row * width;
  int32_t* frames = problem.frames + row * width;
  const auto column_of = [&](int slot, int column) {
    return problem.all_steps + ((first + slot) * columns + column) * width;
  };

  // The tokens of earlier calls are only copied, however many they are.
  ForEach(team, slots, [&](int s) {
    scratch.origins[first + s] =
        TraceBack(problem, row, s, [](int64_t, const Step&) {});
  });
  team.Sync();
  const auto copy_past = [&](int slot, int column, int32_t* to) {
    const Origin origin = slot < 0 ? Origin{} : scratch.origins[first + slot];
    team.CopyAndPad(problem.past.Of(first + origin.slot, column), origin.past,
                    to, width);
  };
  copy_past(best, 0, tokens);
  copy_past(best, 1, frames);
  for (int s = 0; s < slots; ++s) {
    for (int c = 0; c < columns; ++c) copy_past(s, c, column_of(s, c));
  }
  team.Sync();

  ForEach(team, slots, [&](int s) {
    TraceBack(problem, row, s, [&](int64_t i, const Step& step) {
      if (s == best) tokens[i] = step.token, frames[i] = step.start;
      if (columns > 0) column_of(s, 0)[i] = step.token;
      if (columns > 1) column_of(s, 1)[i] = step.start;
      if (columns > 2) column_of(s, 2)[i] = step.end;
      if (columns > 3) column_of(s, 3)[i] = BitCast<int32_t>(step.probability);
    });
  });
}

template <typename Team>
SEQOPS_HOST_DEVICE void EndRow(Team team, const Problem& problem,
                               const Scratch& scratch, int64_t row) {
  const Row& own = problem.in.rows[row];
  // Only a GPU, which works before it has refused them, meets probabilities.
  const bool is_spoilt =
      own.findings.has_nan || (own.findings.ShowProbabilities() &&
                               problem.FindingsOfAllRows().ShowProbabilities());
  const Pick best = ScoreResults(team, problem, row, is_spoilt);
  const bool has_result = !is_spoilt && IsPossible(best.value);
  WriteTokens(team, problem, scratch, row, has_result ? best.group : -1);

  ForEach(team, problem.in.slots_in_row, [&](int s) {
    const int64_t i = row * problem.in.slots_in_row + s;
    const Slot& slot = problem.in.slots[i];
    problem.ahead[i] =
        Clamp(int64_t{slot.frame} - own.length, 0, kLongestDuration);
    problem.scores[i] = is_spoilt ? NAN : slot.score;
    problem.keys[i] = slot.key;
    problem.memories[i] = problem.in.MemoryOf(row, s);
  });
  if (team.rank() != 0) return;
  const int32_t size = problem.in.SlotsOf(row)[best.group].size;
  problem.lengths[row] = has_result ? size : is_spoilt ? -1 : 0;
  problem.best_scores[row] = has_result  ? best.value
                             : is_spoilt ? NAN
                                         : -INFINITY;
  problem.best[row] = best.group;
  problem.elapsed[row] = int64_t{own.elapsed} + own.length;
}

}  // namespace seqops::transducer::search::end

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_END_H_
