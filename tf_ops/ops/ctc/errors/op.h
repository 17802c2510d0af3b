// What an error rate needs of each row: the edit distance between its greedy
// decoding and its label. Labels are checked as the loss checks them.
//
// Other ops give the same together, but this one op saves a metric most of its
// time.

#ifndef TF_OPS_OPS_CTC_ERRORS_OP_H_
#define TF_OPS_OPS_CTC_ERRORS_OP_H_

#include <cstdint>

#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/ops/edit_distance/op.h"

namespace seqops::ctc::errors {

// A row with NaN or +inf in a used frame has a distance of -1.
using edit_distance::kDistances;
using edit_distance::kReferenceUnits;
using edit_distance::kSeparator;

// With these, both sides are first spelt as texts, which have single spaces and
// none at either end. The units are then code points, or runs of them.
// [bytes] The UTF-8 of all classes, end to end.
inline constexpr Input kSpellings =
    Input{"spellings", {"Tspellings", {DType::kInt32}}}.Optional();
// [C] Where each class's bytes end.
inline constexpr Input kSpellingLimits =
    Input{"spelling_limits", {"Tspelling_limits", {DType::kInt32}}}.Optional();
// The most bytes of a class.
inline constexpr Attr<int64_t> kLongestSpelling = {"longest_spelling", 1};

const Op& Definition();

struct Problem : LabelProblem {
  static Problem Read(const Call& call);
  Status CheckValues() const;

  // Class c spells the bytes [SpellingBegin(c), SpellingBegin(c + 1)).
  SEQOPS_HOST_DEVICE int64_t SpellingBegin(int64_t c) const {
    return c == 0 ? 0 : limits[c - 1];
  }
  // If this holds for all classes, their bytes lie within `spellings`.
  SEQOPS_HOST_DEVICE bool SpellingFits(int64_t c) const {
    const int64_t end = SpellingBegin(c + 1);
    return LengthFits(end - SpellingBegin(c), longest_spelling) &&
           end <= byte_count;
  }

  int64_t separator;
  int32_t* distances;
  int32_t* reference_units;
  bool spells;
  const int32_t *spellings, *limits;
  int64_t byte_count, limit_count, longest_spelling;
};

}  // namespace seqops::ctc::errors

#endif  // TF_OPS_OPS_CTC_ERRORS_OP_H_
