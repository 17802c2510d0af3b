// Finds the best of many values, in one order on every device.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_RANKING_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_RANKING_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/ops/transducer/search/state.h"
#include "tf_ops/ops/transducer/search/team.h"

namespace seqops::transducer::search {

// Value `index` of a group of values.
struct Pick {
  static constexpr Pick None() { return {kNever, 0, 0}; }

  // Of equal values, the earlier one wins. NaN never does.
  constexpr bool Beats(const Pick& other) const {
    if (value != other.value) return value > other.value;
    return group != other.group ? group < other.group : index < other.index;
  }

  double value;
  int32_t group, index;
};

struct Better {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    return b.Beats(a) ? b : a;
  }
};

// Returns the best `pick_of(i)` for an i below `count`.
template <typename Team, typename PickOf>
SEQOPS_HOST_DEVICE Pick FindBest(Team team, int count, PickOf pick_of) {
  Pick best = Pick::None();
  ForEach(team, count, [&](int i) { best = Better()(best, pick_of(i)); });
  return team.Reduce(best, Better());
}

// Calls `take(pick)` for the `count` best possible values of
// `value_of(group, index)`, best first. `heads` has room for each group's best,
// so that only one group is read again for each pick.
//
// Returns the last value taken, or kNever if the possible ones ran out.
template <typename Team, typename ValueOf, typename Take>
SEQOPS_HOST_DEVICE double TakeBest(Team team, int groups, int group_size,
                                   int count, Pick* heads, ValueOf value_of,
                                   Take take) {
  // Each head is only ever touched by one thread, so none has to wait.
  ForEach(team, groups, [&](int group) {
    Pick head = Pick::None();
    for (int i = 0; i < group_size; ++i) {
      head = Better()(head, Pick{value_of(group, i), group, i});
    }
    heads[group] = head;
  });
  double last = INFINITY;
  for (int taken = 0; taken < count; ++taken) {
    const Pick best = FindBest(team, groups, [&](int g) { return heads[g]; });
    if (!IsPossible(best.value)) return kNever;
    take(best);
    last = best.value;
    const Pick next = FindBest(team, group_size, [&](int i) {
      const Pick pick = {value_of(best.group, i), best.group, i};
      return best.Beats(pick) ? pick : Pick::None();
    });
    if (best.group % team.size() == team.rank()) heads[best.group] = next;
  }
  return last;
}

// Of the scores that are the same as score `own`, the best gets their summed
// probability, and the others kNever. Returns what `own` gets.
template <typename ScoreOf, typename IsSame>
SEQOPS_HOST_DEVICE double AddUpEquals(int own, int count, ScoreOf score_of,
                                      IsSame is_same) {
  const Pick pick = {score_of(own), own, 0};
  if (!IsPossible(pick.value)) return kNever;
  double others = 0;
  for (int i = 0; i < count; ++i) {
    if (i == own || !is_same(i)) continue;
    const Pick other = {score_of(i), i, 0};
    if (other.Beats(pick)) return kNever;
    if (IsPossible(other.value)) others += exp(other.value - pick.value);
  }
  return others > 0 ? pick.value + log1p(others) : pick.value;
}

}  // namespace seqops::transducer::search

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_RANKING_H_
