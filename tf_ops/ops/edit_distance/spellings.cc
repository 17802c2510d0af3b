#include "tf_ops/ops/edit_distance/spellings.h"

#include "tf_ops/core/limits.h"

namespace seqops::edit_distance {

Status Spellings::Expect(const Call& call, const Axis& bytes,
                         const Axis& classes, const char* sides, int64_t widest,
                         ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kSpellings, {bytes}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kSpellingLimits, {classes}));
  const int64_t longest = call[kLongestSpelling];
  if (call[kSpellings].present != call[kSpellingLimits].present ||
      longest < 1) {
    return Status::Invalid(
        "spellings need spelling_limits, and a longest_spelling of 1 or more.");
  }
  if (widest <= kLargestIndex / longest) return {};
  return Status::Invalid(sides, " may have at most ", kLargestIndex / longest,
                         " entries in a row.");
}

Spellings Spellings::Read(const Call& call) {
  const Array &bytes = call[kSpellings], &limits = call[kSpellingLimits];
  if (!bytes.present) return {};
  return {true,           bytes.As<int32_t>(), limits.As<int32_t>(),
          bytes.shape[0], limits.shape[0],     call[kLongestSpelling]};
}

Status Spellings::Check() const {
  for (int64_t c = 0; c < classes; ++c) {
    if (Fits(c)) continue;
    return Status::Invalid(
        "spelling_limits must rise within spellings, by at most "
        "longest_spelling.");
  }
  return {};
}

}  // namespace seqops::edit_distance
