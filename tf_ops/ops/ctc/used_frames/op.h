// Checks frames as every CTC op does, and says which of them count. It serves
// code that goes on with the logits in a framework's own ops.

#ifndef TF_OPS_OPS_CTC_USED_FRAMES_OP_H_
#define TF_OPS_OPS_CTC_USED_FRAMES_OP_H_

#include <cstdint>

#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::ctc::used_frames {

// [B, T]. Where a GPU cannot raise, a row with a bad length uses no frame.
inline constexpr Output kUsed = {"used", DType::kBool};
// [B, T]. The frames from a row's first used one to its last.
inline constexpr Output kSpanned = {"spanned", DType::kBool};

const Op& Definition();

struct Problem : FrameProblem {
  static Problem Read(const Call& call);

  int64_t items() const { return logits.batch; }
  int64_t item_size() const { return logits.time; }
  template <typename Team>
  SEQOPS_DEVICE void Compute(int64_t row) const {
    const int64_t time = logits.time;
    const bool fits = LengthFits(frames.End(row), frames.time.in_use());
    int64_t first = time, last = -1;
    itemwise::Share<Team>(time, [&](int64_t t) {
      const bool is_used = fits && frames.Used(row, t);
      used[row * time + t] = is_used;
      if (is_used && last < 0) first = t;
      if (is_used) last = t;
    });
    first = Team::Reduce(first, [](auto a, auto b) { return a < b ? a : b; });
    last = Team::Reduce(last, [](auto a, auto b) { return a < b ? b : a; });
    itemwise::Share<Team>(time, [&](int64_t t) {
      spanned[row * time + t] = first <= t && t <= last;
    });
  }

  bool *used, *spanned;
};

}  // namespace seqops::ctc::used_frames

#endif  // TF_OPS_OPS_CTC_USED_FRAMES_OP_H_
