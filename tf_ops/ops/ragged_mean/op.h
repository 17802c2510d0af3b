// The mean of each ragged row's steps, and its gradient. No row is padded.
//
//   values [[1, 2], [3, 4], [5, 6]], limits [2, 2, 3]
//     ->  [[2, 3], [0, 0], [5, 6]]

#ifndef TF_OPS_OPS_RAGGED_MEAN_OP_H_
#define TF_OPS_OPS_RAGGED_MEAN_OP_H_

#include <cstdint>

#include "tf_ops/core/op.h"
#include "tf_ops/core/ragged.h"

namespace seqops::ragged_mean {

inline constexpr Type kValueType = {"T", kFloatTypes};

// [steps, ...]. The gradient op reads only its shape.
inline constexpr Input kValues = {"values", kValueType};
// [B]
inline constexpr Input kLimits = {"limits", {"Tlimits", kIntTypes}};
// [B, ...]
inline constexpr Output kMean = {"mean", kValueType};

inline constexpr Input kGradMean = {"grad_mean", kValueType};
inline constexpr Output kGradValues = {"grad_values", kValueType};

const Op& Definition();
const Op& GradDefinition();

// All axes after the first are features.
struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return rows.Check("inputs"); }
  bool empty() const {
    return features == 0 || (forward ? batch() : steps()) == 0;
  }
  SEQOPS_HOST_DEVICE int64_t batch() const { return rows.rows.bound; }
  SEQOPS_HOST_DEVICE int64_t steps() const { return rows.values.bound; }

  RaggedRows rows;
  int64_t features;
  DType dtype;
  // If true, `from` is the values and `to` the means. Otherwise `from` is the
  // means' gradient and `to` the values'.
  bool forward;
  const void* from;
  void* to;
};

// A long row is cut into chunks, so that many threads can share it. A chunk has
// `size` steps, and a row's last one also takes the rest. The cuts depend only
// on the row's own length, so its mean never depends on the other rows.
struct Chunks {
  // It is 1 for a row that is not cut.
  SEQOPS_HOST_DEVICE int64_t CountIn(int64_t length) const {
    return length < 2 * size ? 1 : length / size;
  }
  // Where the chunk that starts at `step` ends, in a row that ends at `end`.
  SEQOPS_HOST_DEVICE int64_t End(int64_t step, int64_t end) const {
    return end - step < 2 * size ? end : step + size;
  }
  // Numbers the chunks of the rows that are cut. Those start at least `size`
  // steps apart, so no two share a slot, and a row's slots are consecutive.
  SEQOPS_HOST_DEVICE int64_t SlotOf(int64_t step) const { return step / size; }

  int64_t size;
};

}  // namespace seqops::ragged_mean

#endif  // TF_OPS_OPS_RAGGED_MEAN_OP_H_
