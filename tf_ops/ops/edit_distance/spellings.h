// What each class spells, for the ops that compare texts and not tokens. A text
// has single spaces and none at either end. Its units are code points, or runs
// of them.

#ifndef TF_OPS_OPS_EDIT_DISTANCE_SPELLINGS_H_
#define TF_OPS_OPS_EDIT_DISTANCE_SPELLINGS_H_

#include <cstdint>

#include "tf_ops/core/op.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops::edit_distance {

// [bytes] The UTF-8 of all classes, end to end.
inline constexpr Input kSpellings =
    Input{"spellings", {"Tspellings", {DType::kInt32}}}.Optional();
// [C] Where each class's bytes end.
inline constexpr Input kSpellingLimits =
    Input{"spelling_limits", {"Tspelling_limits", {DType::kInt32}}}.Optional();
// The most bytes of a class.
inline constexpr Attr<int64_t> kLongestSpelling = {"longest_spelling", 1};

struct Spellings {
  // `widest` is the most tokens in a row of the inputs that `sides` names.
  static Status Expect(const Call& call, const Axis& bytes, const Axis& classes,
                       const char* sides, int64_t widest,
                       ShapeInference& shapes);
  static Spellings Read(const Call& call);
  Status Check() const;

  // Class c spells the bytes [Begin(c), Begin(c + 1)).
  SEQOPS_HOST_DEVICE int64_t Begin(int64_t c) const {
    return c == 0 ? 0 : limits[c - 1];
  }
  // If this holds for all classes, their bytes lie within `bytes`.
  SEQOPS_HOST_DEVICE bool Fits(int64_t c) const {
    const int64_t end = Begin(c + 1);
    return LengthFits(end - Begin(c), longest) && end <= byte_count;
  }
  // The most units that so many tokens can become.
  int64_t RoomFor(int64_t tokens) const {
    return present ? tokens * longest : tokens;
  }

  bool present;
  const int32_t *bytes, *limits;
  int64_t byte_count, classes, longest;
};

}  // namespace seqops::edit_distance

#endif  // TF_OPS_OPS_EDIT_DISTANCE_SPELLINGS_H_
