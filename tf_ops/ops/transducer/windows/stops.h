// Finds a way through a row's frames, by its durations, that stops in as many
// as any can.
//
// It mostly hops by the shortest duration, d. Of any d longer hops, some add up
// to a multiple of d, and shorter ones could replace those. So it needs fewer
// than d longer hops, which it takes last.

#ifndef TF_OPS_OPS_TRANSDUCER_WINDOWS_STOPS_H_
#define TF_OPS_OPS_TRANSDUCER_WINDOWS_STOPS_H_

#include <algorithm>
#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/transducer/windows/op.h"

namespace seqops::transducer::windows {

// The best way through each number of frames, which all rows share.
class Ways {
 public:
  Ways(const Problem& problem, Workspace& workspace)
      : durations_(problem.durations),
        duration_count_(problem.duration_count),
        room_(duration_count_ == 0
                  ? 0
                  : std::min(problem.grid.time.bound + 1,
                             kLongestDuration * kLongestDuration)),
        table_(workspace.Take<Way>(room_).data()) {}

  // What the durations are like. Without any, a path hops one frame at a time.
  struct Hops {
    int shortest, longest;
    bool may_stay;
  };
  SEQOPS_HOST_DEVICE Hops hops() const {
    Hops hops = {0, 1, false};
    for (int64_t j = 0; j < duration_count_; ++j) {
      const int hop = durations_[j];
      hops.may_stay |= hop == 0;
      if (hop < 1 || hop > kLongestDuration) continue;
      if (hops.shortest == 0 || hop < hops.shortest) hops.shortest = hop;
      if (hop > hops.longest) hops.longest = hop;
    }
    if (hops.shortest == 0) hops.shortest = 1;
    return hops;
  }

  // One thread calls this before any calls LastLongerHop.
  SEQOPS_HOST_DEVICE void Find() const {
    const Hops all = hops();
    for (int frames = 0; frames < all.shortest * all.longest && frames < room_;
         ++frames) {
      const bool is_even = frames % all.shortest == 0;
      Way best = {is_even ? frames / all.shortest : -1, 0};
      for (int64_t j = 0; !is_even && j < duration_count_; ++j) {
        const int hop = durations_[j];
        if (hop <= all.shortest || hop > all.longest || hop > frames) continue;
        const int count = table_[frames - hop].hops + 1;
        const bool is_better =
            count > best.hops || (count == best.hops && hop > best.last);
        if (count > 0 && is_better) best = {count, hop};
      }
      table_[frames] = best;
    }
  }

  // Returns 0 if the best way needs none, or if there is no way.
  SEQOPS_HOST_DEVICE int LastLongerHop(int64_t frames, Hops all) const {
    if (frames % all.shortest == 0) return 0;
    // A row that is longer than the table only has more of the shortest hops.
    const int64_t last_period = all.shortest * (all.longest - 1);
    if (frames > last_period) frames = last_period + frames % all.shortest;
    return table_[frames].last;
  }

 private:
  struct Way {
    int hops;  // Or -1 if there is no way.
    int last;
  };

  const int32_t* durations_;
  int64_t duration_count_, room_;
  Way* table_;
};

// Goes back through the frames from which a row's way hops.
class Stops {
 public:
  SEQOPS_HOST_DEVICE Stops(const Ways& ways, int64_t frames)
      : ways_(ways), hops_(ways.hops()), even_(frames) {
    while (const int hop = ways.LastLongerHop(even_, hops_)) {
      even_ -= hop;
      ++count_;
    }
    count_ += CeilDiv(even_, hops_.shortest);
    next_ = frames - ways.LastLongerHop(frames, hops_);
    frames_ = frames;
  }

  SEQOPS_HOST_DEVICE int64_t count() const { return count_; }

  // Returns whether it stops in frame `t`. Each call's is one less.
  SEQOPS_HOST_DEVICE bool GoBackTo(int64_t t) {
    if (t < even_) return hops_.shortest == 1 || t % hops_.shortest == 0;
    if (t >= frames_ || t != next_) return false;
    next_ -= ways_.LastLongerHop(t, hops_);
    return true;
  }

 private:
  const Ways ways_;
  const Ways::Hops hops_;
  int64_t even_;  // The frames that it crosses by the shortest hops.
  int64_t frames_, next_;
  int64_t count_ = 0;
};

}  // namespace seqops::transducer::windows

#endif  // TF_OPS_OPS_TRANSDUCER_WINDOWS_STOPS_H_
