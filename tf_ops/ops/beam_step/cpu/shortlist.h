// Keeps the best tokens of one beam that no ban forbids.

#ifndef TF_OPS_OPS_BEAM_STEP_CPU_SHORTLIST_H_
#define TF_OPS_OPS_BEAM_STEP_CPU_SHORTLIST_H_

#include <algorithm>
#include <cfloat>
#include <cstdint>

#include "tf_ops/core/view.h"
#include "tf_ops/ops/beam_step/choice.h"

namespace seqops::beam_step {

// The kernel keeps one maximum for each block of this many logits.
inline constexpr int64_t kBlockSize = 1024;

class Shortlist {
 public:
  // `list` has room for the picks and the None that ends them. `bans` has room
  // for every end token and a whole sequence.
  Shortlist(const Problem& problem, int64_t row, int64_t beam, View<Pick> list,
            View<int64_t> bans)
      : list_(list), capacity_(list.size() - 1) {
    int64_t count = 0;
    if (!problem.MayEnd(row, beam)) {
      count = problem.end_count;
      std::copy_n(problem.end_tokens, count, bans.At(0, count));
    }
    const Sequence sequence = problem.SequenceOf(row, beam);
    for (int64_t i = 0; i < sequence.size; ++i) {
      if (sequence.WouldRepeat(i)) bans[count++] = sequence[i];
    }
    bans_ = bans.Slice(0, count);
    std::sort(bans_.begin(), bans_.end());
  }

  // Takes the best pick that each block could hold, and returns the blocks that
  // are worth a search, best first. Each has a token as high as its maximum.
  // So if there are enough of them to fill the list whatever is banned, no
  // logit below the last one's maximum is needed.
  View<Pick> ChooseBlocks(View<Pick> blocks) {
    const int64_t enough = capacity_ + bans_.size();
    const View<Pick> best = blocks.Slice(0, std::min(enough, blocks.size()));
    std::partial_sort(best.begin(), best.end(), blocks.end(), Better());
    if (best.size() == enough) {
      floor_ = std::max(floor_, best[enough - 1].logit);
    }
    return best;
  }

  // No lower logit can get in.
  float threshold() const { return full() ? list_[0].logit : floor_; }
  bool HasRoomFor(Pick pick) const {
    return full() ? pick.Beats(list_[0]) : pick.exists();
  }

  void Offer(Pick pick) {
    if (!HasRoomFor(pick) ||
        std::binary_search(bans_.begin(), bans_.end(), pick.token)) {
      return;
    }
    if (full()) std::pop_heap(list_.begin(), list_.begin() + size_--, Better());
    list_[size_++] = pick;
    std::push_heap(list_.begin(), list_.begin() + size_, Better());
  }

  // Leaves the list best first.
  void Finish() {
    std::sort_heap(list_.begin(), list_.begin() + size_, Better());
    list_[size_] = Pick::None();
  }

 private:
  struct Better {
    bool operator()(Pick a, Pick b) const { return a.Beats(b); }
  };

  bool full() const { return size_ == capacity_; }

  const View<Pick> list_;  // Until Finish, a heap with the worst on top.
  const int64_t capacity_;
  int64_t size_ = 0;
  float floor_ = -FLT_MAX;
  View<int64_t> bans_;
};

}  // namespace seqops::beam_step

#endif  // TF_OPS_OPS_BEAM_STEP_CPU_SHORTLIST_H_
