// The Levenshtein distance between two rows of integer tokens: the fewest
// insertions, deletions and replacements that turn a hypothesis into its
// reference.
//
// The distance counts units. A unit is a token or, given a separator, a word:
// the tokens between two separators, if there are any. With separator 0,
//
//   hypothesis [1, 2, 0, 3], reference [0, 1, 2, 0, 0, 4, 0, 5]
//
// have the words 12 3 and 12 4 5, and so the distance 2.
//
// With spellings, the rows must be dense, and it compares the texts that they
// spell.

#ifndef TF_OPS_OPS_EDIT_DISTANCE_OP_H_
#define TF_OPS_OPS_EDIT_DISTANCE_OP_H_

#include <cstdint>

#include "tf_ops/core/op.h"
#include "tf_ops/core/ragged.h"
#include "tf_ops/ops/edit_distance/spellings.h"

namespace seqops::edit_distance {

// The inputs that describe one side: the hypotheses or the references.
struct SideInputs {
  // [B, width], or the values of ragged rows.
  Input tokens;
  // [B], only for dense rows. Without it, their negative entries are padding.
  Input length;
  // [B], which makes the rows ragged.
  Input limits;
};

inline constexpr SideInputs kHypotheses = {
    {"hypotheses", {"Thypotheses", kIntTypes}},
    Input{"hypothesis_length", {"Thypothesis_length", kIntTypes}}
        .Optional()
        .PaddedWith(0),
    Input{"hypothesis_limits", {"Thypothesis_limits", kIntTypes}}.Optional()};
inline constexpr SideInputs kReferences = {
    {"references", {"Treferences", kIntTypes}},
    Input{"reference_length", {"Treference_length", kIntTypes}}
        .Optional()
        .PaddedWith(0),
    Input{"reference_limits", {"Treference_limits", kIntTypes}}.Optional()};

// [B] each: the distance, and the number of units in the reference.
inline constexpr Output kDistances = {"distances", DType::kInt32};
inline constexpr Output kReferenceUnits = {"reference_units", DType::kInt32};

// If it is negative, each token is a unit.
inline constexpr Attr<int64_t> kSeparator = {"separator", -1};

const Op& Definition();

struct Side {
  Status Check(const SideInputs& names, int64_t batch,
               const Spellings& spellings) const;

  SEQOPS_HOST_DEVICE bool is_ragged() const { return ragged.limits.present; }
  // The most tokens that a row can have.
  SEQOPS_HOST_DEVICE int64_t width() const { return ragged.values.bound; }
  SEQOPS_HOST_DEVICE int64_t Begin(int64_t row) const {
    return is_ragged() ? ragged.Begin(row) : row * width();
  }
  // It counts the negative entries that are padding.
  SEQOPS_HOST_DEVICE int64_t Size(int64_t row) const {
    return is_ragged() ? ragged.End(row) - ragged.Begin(row)
                       : lengths.At(row, ragged.values.in_use());
  }
  // The same for a dense row, but 0 if XLA has only added it as padding, since
  // its tokens may then be anything.
  SEQOPS_HOST_DEVICE int64_t SizeToSpell(int64_t row) const {
    return row < ragged.rows.in_use() ? Size(row) : 0;
  }
  // Whether a dense row has a token at position `j` that is no class.
  SEQOPS_HOST_DEVICE bool IsUnknown(int64_t row, int64_t j,
                                    int64_t classes) const {
    const int64_t token = tokens[Begin(row) + j];
    return j < SizeToSpell(row) && !IsPadding(token) &&
           (token < 0 || token >= classes);
  }
  SEQOPS_HOST_DEVICE bool IsPadding(int64_t token) const {
    return token < 0 && !is_ragged() && !lengths.present;
  }

  Ints tokens;
  Ints lengths;
  // For dense rows it has no limits, and its `values` are those of one row.
  RaggedRows ragged;
};

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return batch == 0; }
  SEQOPS_HOST_DEVICE bool by_words() const { return separator >= 0; }

  int64_t batch;
  Side hypotheses, references;
  int64_t separator;
  int32_t* distances;
  int32_t* reference_units;
  Spellings spellings;
};

}  // namespace seqops::edit_distance

#endif  // TF_OPS_OPS_EDIT_DISTANCE_OP_H_
