#include "tf_ops/ops/labelled/inputs.h"

#include <algorithm>
#include <string>

namespace seqops {
namespace {

Status BadLabel(const Labels& labels, int64_t row, int64_t index) {
  const int64_t value = labels[index];
  const std::string where = Concat("labels: row ", row, ", position ",
                                   index - row * labels.width, " is ");
  const char* place = labels.lengths.present ? "inside the label's length"
                                             : "between two labels";
  if (value >= 0 && value == labels.padding_value) {
    return Status::Invalid(
        where, value, ", which is padding_value, ", place,
        ". If labels use that class, pad with another value.");
  }
  if (value >= labels.classes) {
    return Status::Invalid(where, value, ", but logits has only ",
                           labels.classes,
                           " classes, and that count includes the blank. If it "
                           "marks padding, give it as padding_value.");
  }
  if (value == labels.blank) {
    return Status::Invalid(where, value, ", which is the blank, ", place,
                           ". If labels use that class, set blank_index to "
                           "another (-1 is the last).");
  }
  return Status::Invalid(where, value,
                         ", which is negative and so is padding, ", place, ".");
}

}  // namespace

Status ExpectBlank(const Call& call, int64_t classes) {
  const int64_t blank = call[kBlankIndex];
  // The usual indices, 0 and -1, stay valid with no classes at all.
  const int64_t limit = std::max<int64_t>(classes, 1);
  if (classes == kUnknown || (blank >= -limit && blank < limit)) return {};
  return Status::Invalid("blank_index is ", blank, ", but logits has ", classes,
                         " classes.");
}

int64_t ReadBlank(const Call& call, int64_t classes) {
  const int64_t blank = call[kBlankIndex];
  return blank < 0 ? std::max<int64_t>(blank + classes, 0) : blank;
}

Labels Labels::Read(const Call& call, int64_t classes) {
  return {call[kLabels].AsInts(),   call[kLabelLength].AsInts(),
          call[kLabels].shape[1],   classes,
          ReadBlank(call, classes), call[kPaddingValue]};
}

Status Labels::Check(int64_t batch) const {
  SEQOPS_RETURN_IF_ERROR(CheckLengths(kLabelLength.name, lengths, batch, width,
                                      "positions in labels"));
  for (int64_t row = 0; row < batch; ++row) {
    const LabelRange label = Find(row);
    for (int64_t i = label.begin; i < label.begin + label.size; ++i) {
      if (!IsLabel(values[i])) return BadLabel(*this, row, i);
    }
  }
  return {};
}

LabelRange Labels::Find(int64_t row) const {
  int64_t begin = row * width;
  if (lengths.present) return {begin, lengths[row]};
  int64_t end = begin + width;
  while (begin < end && IsPadding(values[end - 1])) --end;
  while (begin < end && IsPadding(values[begin])) ++begin;
  return {begin, end - begin};
}

}  // namespace seqops
