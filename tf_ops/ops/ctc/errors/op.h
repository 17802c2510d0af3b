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

// With these, both sides are compared as texts.
using edit_distance::kLongestSpelling;
using edit_distance::kSpellingLimits;
using edit_distance::kSpellings;

const Op& Definition();

struct Problem : LabelProblem {
  static Problem Read(const Call& call);
  Status CheckValues() const;

  int64_t separator;
  int32_t* distances;
  int32_t* reference_units;
  edit_distance::Spellings spellings;
};

}  // namespace seqops::ctc::errors

#endif  // TF_OPS_OPS_CTC_ERRORS_OP_H_
