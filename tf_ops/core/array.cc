#include "tf_ops/core/array.h"

#include "tf_ops/core/limits.h"

namespace seqops {

int64_t Array::Count(int begin, int end) const {
  int64_t count = 1;
  for (int axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

std::string ToString(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) {
    if (!text.empty()) text += ", ";
    text += size == kUnknown ? "?" : std::to_string(size);
  }
  return "[" + text + "]";
}

Status CheckLengths(const char* name, Ints lengths, int64_t rows, int64_t limit,
                    const char* units) {
  for (int64_t row = 0; lengths.present && row < rows; ++row) {
    const int64_t length = lengths[row];
    if (!LengthFits(length, limit)) {
      return Status::Invalid(name, ": row ", row, " is ", length,
                             ", but must be from 0 to ", limit,
                             ", the number of ", units, ".");
    }
  }
  return {};
}

}  // namespace seqops
