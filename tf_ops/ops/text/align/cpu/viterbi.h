// The best path through the spellings of a text.
//
// Each arc has a state, for the frames of its token, and each cursor has one
// for blanks and for the classes that spell nothing. A path's cost is how far
// its log-probability is below that of the path through each frame's best
// class, so it never falls. A sweep can therefore drop any state that already
// costs more than some whole path, and what is left of each frame is a narrow
// band of cursors.

#ifndef TF_OPS_OPS_TEXT_ALIGN_CPU_VITERBI_H_
#define TF_OPS_OPS_TEXT_ALIGN_CPU_VITERBI_H_

#include <cmath>
#include <cstdint>
#include <memory>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/ops/text/common/cpu/spellings.h"

namespace seqops::text::align {

struct UsedFrame {
  float ProbabilityOf(float logit) const {
    return std::exp(logit - max) / (1 + odds);
  }

  float BestOf(AnyOf set) const {
    return set == kAnyWordStart ? word_start
           : set == kAnyWordEnd ? word_end
                                : marks;
  }

  int32_t index;  // In the logits.
  // Of all classes or, if the odds are NaN, of those that the text can use.
  float max;
  float odds;
  // The best logit of the blank and the classes that spell nothing.
  float silence;
  int32_t best_class;  // Known only with the odds.
  // The best logits of the sets of AnyOf, if the text needs them.
  float word_start = -INFINITY, word_end = -INFINITY, marks = -INFINITY;
};

class Viterbi {
 public:
  struct State {
    // Whether a wildcard's word may go on after it.
    bool IsInAWildcard() const {
      return token == kAnyClass || token == kAnyWordStart;
    }

    // The arc, or for a blank its cursor twice.
    int32_t from, to, token, first;
    bool is_blank;
    // If so, it cannot follow a state that IsInAWildcard.
    bool awaits_a_space;
  };

  // The cursors [first, last].
  struct Band {
    int32_t first, last;
  };

  Viterbi(const ctc::Logits& logits, int64_t blank)
      : logits_(logits), blank_(blank) {}

  // The frames and the spellings must last until the next call.
  void Begin(int64_t row, View<const UsedFrame> frames,
             const Spellings& spellings);
  View<const UsedFrame> frames() const { return frames_; }
  const TidyText& text() const { return spellings_->text(); }
  bool in_bytes() const { return spellings_->in_bytes(); }
  // Whether even the widest band takes little time.
  bool IsSmall() const;
  // Returns for each cursor the fewest frames in which a path gets at least so
  // far. The last is for the whole text.
  HostVector<int32_t> FramesNeeded() const;

  // Returns the path's cost, which is infinite if there is none. Otherwise
  // StateAt gives the path. `margin` is the op's attribute.
  double Align(double margin);
  // Likewise for the paths that end each frame within its band.
  double AlignWithin(View<const Band> corridor);
  const State& StateAt(int64_t frame) const { return states_[path_[frame]]; }

 private:
  // What a frame needs of a state, packed so that its loop has no branches.
  struct Step {
    // The states that may come before it, padded with itself. If there are
    // more, the first is kMany.
    static constexpr int32_t kMany = -1;
    int32_t before[3];
    // Its place among `emissions_`.
    uint32_t emission;
  };
  // Some of the costs at one boundary between frames, as they were stored.
  struct Saved {
    int64_t boundary;
    Band band;
    int64_t offset;
  };

  // Calls `visit(other)` for each other state that may come before one.
  template <typename Visit>
  void ForEachBefore(int32_t state, Visit visit) const;
  void MakeSteps();
  int32_t Begin(Band band) const { return first_state_[band.first]; }
  int32_t End(Band band) const { return first_state_[band.last + 1]; }

  // Goes through all frames, dropping what costs more than `ceiling` or is
  // `margin` behind the best. Returns the best path's cost, and notes its end.
  double Sweep(double ceiling, double margin, View<const Band> corridor = {});
  // Takes the costs through a frame, for the states of `band` alone. Returns
  // the least.
  double Advance(int64_t frame, Band band);
  void ReadEmissions(int64_t frame, Band band);
  // Forgets the costs outside a band that lies within the current one.
  void Narrow(Band band);
  void Clear();
  void Save(int64_t boundary, HostVector<Saved>& list,
            HostVector<double>& values) const;

  void TraceBack();
  // Fills the trail again from a checkpoint up to the boundary `end`, for the
  // paths that are then at `cursor`.
  void Replay(const Saved& checkpoint, int64_t end, int32_t cursor);
  int32_t BestBefore(int32_t state, const Saved& before) const;

  const ctc::Logits logits_;
  const int32_t blank_;
  int64_t row_ = 0;
  View<const UsedFrame> frames_;
  const Spellings* spellings_ = nullptr;

  // In the order of `to`, with each cursor's blank after its arcs.
  HostVector<State> states_;
  HostVector<Step> steps_;
  HostVector<int32_t> first_state_;  // [cursors + 1]
  int32_t last_cursor_ = 0, longest_arc_ = 0;

  // [states] Infinite outside `band_`. `next_` is infinite throughout.
  HostVector<double> costs_, next_;
  Band band_ = {0, 0};
  // [5 + C] What the frame at hand costs a blank, each AnyOf and each class.
  std::unique_ptr<double[]> emissions_;
  HostVector<Band> bands_;  // [frames] The band after each frame.

  // The trail holds the costs before each frame. When it grows too large, the
  // sweep keeps only a checkpoint from which it can be made again.
  HostVector<Saved> trail_, checkpoints_;
  HostVector<double> trail_costs_, checkpoint_costs_;

  int32_t end_state_ = 0;
  HostVector<int32_t> path_;  // [frames]
};

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_CPU_VITERBI_H_
