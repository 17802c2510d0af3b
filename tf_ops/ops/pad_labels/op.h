// Checks the rows of ragged labels, and pads them with zeros to one width. A
// longer row is cut off. The values themselves are only copied.

#ifndef TF_OPS_OPS_PAD_LABELS_OP_H_
#define TF_OPS_OPS_PAD_LABELS_OP_H_

#include <cstdint>

#include "tf_ops/core/op.h"
#include "tf_ops/core/ragged.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::pad_labels {

inline constexpr Type kValueType = {
    "T", {DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64}};

// [values]
inline constexpr Input kValues = {"values", kValueType};
// [B], as core/ragged.h describes them.
inline constexpr Input kLimits = {"limits", {"Tlimits", kIntTypes}};
// [L]. Only its size is read, since a result's shape must follow from shapes.
inline constexpr Input kPositions = {"positions", DType::kBool};

// [B, L]
inline constexpr Output kPadded = {"padded", kValueType};
// [B], at most L. Where a GPU cannot raise, a row that does not fit has -1.
inline constexpr Output kLengths = {"lengths", DType::kInt64};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return ragged.Check("labels"); }
  bool empty() const { return ragged.rows.bound == 0; }

  int64_t items() const { return ragged.rows.bound; }
  int64_t item_size() const { return width.bound; }
  template <typename Team>
  SEQOPS_DEVICE void Compute(int64_t row) const {
    const int64_t begin = ragged.Begin(row), most = width.in_use();
    int64_t length = -1;
    if (begin >= 0 && ragged.Fits(row)) length = ragged.End(row) - begin;
    if (length > most) length = most;
    if (Team::rank() == 0) lengths[row] = length;
    if (has_eight_bytes) {
      Copy<Team, uint64_t>(row, begin, length);
    } else {
      Copy<Team, uint32_t>(row, begin, length);
    }
  }

  template <typename Team, typename Bits>
  SEQOPS_DEVICE void Copy(int64_t row, int64_t begin, int64_t length) const {
    itemwise::Share<Team>(width.bound, [&](int64_t j) {
      static_cast<Bits*>(padded)[row * width.bound + j] =
          j < length ? static_cast<const Bits*>(values)[begin + j] : 0;
    });
  }

  RaggedRows ragged;
  Extent width;
  bool has_eight_bytes;
  const void* values;
  void* padded;
  int64_t* lengths;
};

}  // namespace seqops::pad_labels

#endif  // TF_OPS_OPS_PAD_LABELS_OP_H_
