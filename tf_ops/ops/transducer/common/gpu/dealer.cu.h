// How a GPU's threads share the transducer's cells.
//
// A cell's logits are work for a team, but finding the cell and finishing it
// are work for one thread, and with few classes they take longer. So a warp
// takes a hand of up to 32 cells. Each lane looks one up, the warp's teams go
// through them in rounds, and then each lane finishes its own. A team of a
// whole block takes a hand in the same way.

#ifndef TF_OPS_OPS_TRANSDUCER_COMMON_GPU_DEALER_CU_H_
#define TF_OPS_OPS_TRANSDUCER_COMMON_GPU_DEALER_CU_H_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tf_ops/cuda/packs.cu.h"
#include "tf_ops/cuda/team.cu.h"

namespace seqops::transducer {

template <typename Team>
class Dealer {
 public:
  Dealer(Team team, int64_t cells, int64_t packs_in_cell)
      : team_(team),
        cells_(cells),
        lanes_(cuda::Min(team.size(), cuda::kWarp)),
        teams_(cuda::kWarp / lanes_),
        rounds_(std::min<int64_t>(CeilDiv(kPacksForThread * team.size(),
                                          std::max<int64_t>(packs_in_cell, 1)),
                                  lanes_)),
        hands_(CeilDiv(cells, rounds_ * teams_)) {}

  cuda::Grid grid() const { return Holder::GridFor(hands_); }
  SEQOPS_HOST_DEVICE Team team() const { return team_; }

  // For each cell, one thread calls `look(cell)` for a task, a team calls
  // `work(cell, task)` for a result, and one thread calls `finish(cell, task,
  // result)`. The teams of a warp work in step, so a team with no cell left
  // gets a task that is made by default.
  template <typename Look, typename Work, typename Finish>
  __device__ __forceinline__ void Deal(Look look, Work work,
                                       Finish finish) const {
    const int turn = cuda::Lane() & (lanes_ - 1), leader = cuda::Lane() - turn;
    for (int64_t hand = Holder::first(); hand < hands_;
         hand += Holder::stride()) {
      const int64_t first =
          hand * (rounds_ * teams_) + leader * teams_ / cuda::kWarp;
      const int64_t own = first + turn * teams_;
      const bool owns = turn < rounds_ && own < cells_;
      decltype(look(own)) task = {};
      if (owns) task = look(own);
      decltype(work(own, task)) result = {};
#pragma unroll 1
      for (int round = 0; round < rounds_; ++round) {
        const auto found =
            work(first + round * teams_, cuda::Shuffle(task, leader + round));
        if (round == turn) result = found;
      }
      if (owns && Holder::rank() < cuda::kWarp) finish(own, task, result);
    }
  }

  // For work that leaves nothing to finish.
  template <typename Look, typename Work>
  __device__ __forceinline__ void Deal(Look look, Work work) const {
    const auto with_result = [&](int64_t cell, auto task) {
      work(cell, task);
      return 0;
    };
    Deal(look, with_result, [](int64_t, auto, int) {});
  }

 private:
  // In a hand. More would leave much of the GPU idle while the last hands end.
  static constexpr int kPacksForThread = 16;

  using Holder = std::conditional_t<std::is_same_v<Team, cuda::Block>,
                                    cuda::Block, cuda::Warp>;

  Team team_;
  int64_t cells_;
  int lanes_;  // That a team has in each of its warps.
  int teams_;  // In a warp.
  int rounds_;
  int64_t hands_;
};

// Calls `function` with the dealer for cells of this many classes of type T.
// The team, and so the order of a sum, depends on nothing else.
template <typename T, typename Function>
Status VisitDealer(int64_t cells, int64_t classes, int64_t most_for_warp,
                   Function function) {
  const int64_t packs = CeilDiv(classes, cuda::kPackSize<T>);
  if (classes > most_for_warp)
    return function(Dealer(cuda::Block(), cells, packs));
  // Two lanes are the fewest that move whole sectors of memory.
  const int64_t lanes =
      std::max<int64_t>(CeilDiv(packs, cuda::kPacksInFlight), 2);
  return function(Dealer(cuda::Lanes(lanes), cells, packs));
}

}  // namespace seqops::transducer

#endif  // TF_OPS_OPS_TRANSDUCER_COMMON_GPU_DEALER_CU_H_
