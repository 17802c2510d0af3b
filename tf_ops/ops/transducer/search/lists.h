// Lists the model's next work. One team does that for the whole batch.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_LISTS_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_LISTS_H_

#include <cstdint>

#include "tf_ops/ops/transducer/search/op.h"
#include "tf_ops/ops/transducer/search/team.h"

namespace seqops::transducer::search {

// Calls `put(i, place)` for each i below `size` that is wanted, with rising
// places, and `pad(place)` for the places that are left. Returns how many were
// wanted.
template <typename Team, typename IsWanted, typename Put, typename Pad>
SEQOPS_HOST_DEVICE int MakeList(Team team, int size, IsWanted is_wanted,
                                Put put, Pad pad) {
  int count = 0;
  for (int64_t first = 0; first < size; first += team.size()) {
    const int64_t i = first + team.rank();
    const bool wanted = i < size && is_wanted(i);
    const int place = team.Scan(wanted, count);
    if (wanted) put(i, place);
  }
  ForEach(team, size - count, [&](int i) { pad(count + i); });
  return count;
}

template <typename Team>
SEQOPS_HOST_DEVICE void ListCells(Team team, const Outputs& out) {
  const State& state = out.state;
  const int slots = state.slots_in_row, window = out.window();
  int32_t longest = 0;
  ForEach(team, state.batch * slots, [&](int i) {
    const Slot& slot = state.slots[i];
    out.places[i] = IsPossible(slot.score) ? kWaits : kIsEmpty;
    if (slot.size > longest) longest = slot.size;
  });
  longest = team.Reduce(longest, [](int a, int b) { return a < b ? b : a; });
  team.Sync();

  const auto is_joined = [&](int i) {
    return state.Joins(i / window / slots, i / window % slots, i % window);
  };
  const auto put = [&](int i, int place) {
    const int slot = i / window, row = slot / slots, ahead = i % window;
    out.cell_frames[place] =
        int64_t{row} * state.rows[row].time + state.rows[row].now + ahead;
    out.cell_memories[place] = state.MemoryOf(row, slot % slots);
    if (ahead == 0) out.places[slot] = state.slots[slot].cell = place;
  };
  const int count =
      MakeList(team, state.batch * slots * window, is_joined, put,
               [&](int i) { out.cell_frames[i] = out.cell_memories[i] = 0; });
  if (team.rank() != 0) return;
  *out.cell_count = count;
  *out.longest = longest;
}

template <typename Team>
SEQOPS_HOST_DEVICE void ListTokens(Team team, const round::Problem& problem) {
  const Outputs& out = problem.out;
  const int slots = out.state.slots_in_row, size = out.state.batch * slots;
  const auto put = [&](int i, int place) {
    problem.tokens[place] = out.new_tokens[i];
    problem.sources[place] = problem.in.MemoryOf(i / slots, out.parents[i]);
    problem.targets[place] = out.state.MemoryOf(i / slots, i % slots);
  };
  const auto pad = [&](int place) {
    problem.sources[place] = problem.tokens[place] = 0;
    problem.targets[place] = size;
  };
  const int count = MakeList(
      team, size, [&](int i) { return out.new_tokens[i] >= 0; }, put, pad);
  if (team.rank() == 0) *problem.token_count = count;
}

}  // namespace seqops::transducer::search

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_LISTS_H_
