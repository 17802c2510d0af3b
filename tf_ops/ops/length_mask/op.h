// Checks lengths, and drops the steps past them from a mask.

#ifndef TF_OPS_OPS_LENGTH_MASK_OP_H_
#define TF_OPS_OPS_LENGTH_MASK_OP_H_

#include <cstdint>

#include "tf_ops/core/op.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::length_mask {

// [B, T]
inline constexpr Input kMask = {"mask", DType::kBool};
// [B]
inline constexpr Input kLengths =
    Input{"lengths", {"Tlengths", kIntTypes}}.PaddedWith(0);

// [B, T]. Where a GPU cannot raise, a bad length keeps no step.
inline constexpr Output kKept = {"kept", DType::kBool};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return batch == 0; }

  int64_t items() const { return batch; }
  int64_t item_size() const { return time.bound; }
  template <typename Team>
  SEQOPS_DEVICE void Compute(int64_t row) const {
    const int64_t first = row * time.bound, given = lengths[row];
    const int64_t length = LengthFits(given, time.in_use()) ? given : 0;
    itemwise::Share<Team>(time.bound, [&](int64_t t) {
      kept[first + t] = t < length && mask[first + t];
    });
  }

  int64_t batch;
  Extent time;
  const uint8_t* mask;
  Ints lengths;
  bool* kept;
};

}  // namespace seqops::length_mask

#endif  // TF_OPS_OPS_LENGTH_MASK_OP_H_
