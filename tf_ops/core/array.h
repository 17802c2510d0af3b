// Dense, row-major arrays whose memory belongs to the caller.

#ifndef TF_OPS_CORE_ARRAY_H_
#define TF_OPS_CORE_ARRAY_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tf_ops/core/dtype.h"
#include "tf_ops/core/status.h"

namespace seqops {

// A dimension that shape inference does not know yet.
inline constexpr int64_t kUnknown = -1;

using Shape = std::vector<int64_t>;

// An optional int32 or int64 array, read as int64.
struct Ints {
  SEQOPS_HOST_DEVICE int64_t operator[](int64_t i) const {
    return is_int64 ? static_cast<const int64_t*>(data)[i]
                    : static_cast<const int32_t*>(data)[i];
  }
  SEQOPS_HOST_DEVICE int64_t At(int64_t i, int64_t if_absent) const {
    return present ? (*this)[i] : if_absent;
  }

  bool present;
  bool is_int64;
  const void* data;
};

struct Array {
  // False for an optional input that was left out.
  bool present = false;
  // Only shape inference meets an unknown rank or size, and it reads no data.
  bool rank_known = true;
  Shape shape;
  DType dtype = DType::kFloat32;
  void* data = nullptr;

  int rank() const { return static_cast<int>(shape.size()); }

  bool has_all_sizes() const {
    return rank_known && !std::count(shape.begin(), shape.end(), kUnknown);
  }

  // The product of dimensions [begin, end).
  int64_t Count(int begin, int end) const;
  int64_t Count() const { return Count(0, rank()); }
  int64_t bytes() const { return Count() * SizeOf(dtype); }

  template <typename T>
  T* As() const {
    return static_cast<T*>(data);
  }

  Ints AsInts() const { return {present, dtype == DType::kInt64, data}; }
};

constexpr bool LengthFits(int64_t length, int64_t limit) {
  return length >= 0 && length <= limit;
}

// The size of an axis. If that depends on data, XLA pads the arrays up to a
// bound, and tells the size in use only at run time.
struct Extent {
  SEQOPS_HOST_DEVICE int64_t in_use() const {
    // A GPU works before the size has been checked, so it ignores one that does
    // not fit.
    return dynamic_size && LengthFits(*dynamic_size, bound) ? *dynamic_size
                                                            : bound;
  }

  int64_t bound;
  const int32_t* dynamic_size;
};

constexpr int64_t CeilDiv(int64_t n, int64_t d) { return (n + d - 1) / d; }
constexpr int64_t RoundUp(int64_t n, int64_t d) { return CeilDiv(n, d) * d; }

// As in "[2, ?, 5]".
std::string ToString(const Shape& shape);

// Checks that `lengths`, if present, are from 0 to `limit`. `units` says what
// the limit counts, as in "frames in logits".
Status CheckLengths(const char* name, Ints lengths, int64_t rows, int64_t limit,
                    const char* units);

}  // namespace seqops

#endif  // TF_OPS_CORE_ARRAY_H_
