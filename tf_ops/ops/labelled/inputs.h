// The arguments that CTC and the transducer share: the rows' lengths, the
// blank, and padded labels. B is the batch, and L the positions in `labels`.

#ifndef TF_OPS_OPS_LABELLED_INPUTS_H_
#define TF_OPS_OPS_LABELLED_INPUTS_H_

#include <cstdint>

#include "tf_ops/core/op.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops {

// [B]
inline constexpr Input kLogitLength =
    Input{"logit_length", {"Tlogit_length", kIntTypes}}.Optional().PaddedWith(
        0);
// [B, L]
inline constexpr Input kLabels =
    Input{"labels", {"Tlabels", kIntTypes}}.PaddedWith(-1);
// [B]. Without it, blanks and negative entries around a label are padding.
inline constexpr Input kLabelLength =
    Input{"label_length", {"Tlabel_length", kIntTypes}}.Optional().PaddedWith(
        0);

// A negative index counts from the last class.
inline constexpr Attr<int64_t> kBlankIndex = {"blank_index", 0};
// A label with this value is padding too.
inline constexpr Attr<int64_t> kPaddingValue = {"padding_value", -1};
// Whether an infinite loss is reported as 0.
inline constexpr Attr<bool> kZeroInfinity = {"zero_infinity", false};
inline constexpr Attr<bool> kSaveForGradient = {"save_for_gradient", false};

// Checks that blank_index is one of `classes`, which may be kUnknown.
Status ExpectBlank(const Call& call, int64_t classes);
// Returns the blank as an index that is not negative.
int64_t ReadBlank(const Call& call, int64_t classes);

inline constexpr int64_t kNoWildcard = -1;

// Where a row's label lies in `labels`, without its padding.
struct LabelRange {
  int64_t begin;
  int64_t size;
};

struct Labels {
  static Labels Read(const Call& call, int64_t classes);

  // These two are for labels in the host's memory.
  Status Check(int64_t batch) const;
  LabelRange Find(int64_t row) const;

  SEQOPS_HOST_DEVICE int64_t operator[](int64_t i) const { return values[i]; }
  SEQOPS_HOST_DEVICE bool IsWildcard(int64_t value) const {
    return value == wildcard && wildcard != kNoWildcard;
  }
  SEQOPS_HOST_DEVICE bool IsPadding(int64_t value) const {
    return (value < 0 || value == blank || value == padding_value) &&
           !IsWildcard(value);
  }
  SEQOPS_HOST_DEVICE bool IsLabel(int64_t value) const {
    return (!IsPadding(value) && value < classes) || IsWildcard(value);
  }

  Ints values;    // [B, L]
  Ints lengths;   // [B]
  int64_t width;  // L
  int64_t classes, blank, padding_value;
  // A value outside the classes that alignment accepts as a label.
  int64_t wildcard = kNoWildcard;
};

}  // namespace seqops

#endif  // TF_OPS_OPS_LABELLED_INPUTS_H_
