// Writes a search as int32 cells, and reads it back. The cells may have passed
// through a client, so the reader trusts none of them.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_CELLS_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_CELLS_H_

#include <cmath>
#include <cstdint>
#include <cstring>

#include "tf_ops/core/host/memory.h"

namespace seqops::text::search {

class CellWriter {
 public:
  // The values must have no padding.
  template <typename T>
  void PutAll(View<const T> values) {
    static_assert(sizeof(T) % sizeof(int32_t) == 0);
    const size_t size = cells_.size(), bytes = values.size() * sizeof(T);
    cells_.resize(size + bytes / sizeof(int32_t));
    if (bytes > 0) std::memcpy(&cells_[size], values.data(), bytes);
  }
  template <typename... T>
  void Put(const T&... values) {
    (PutAll<T>({&values, 1}), ...);
  }
  void PutCount(size_t count) { Put(int64_t(count)); }

  HostVector<int32_t>& cells() { return cells_; }

 private:
  HostVector<int32_t> cells_;
};

// After a fault it gives harmless values, so the caller need ask only once.
class CellReader {
 public:
  explicit CellReader(View<const int32_t> cells) : rest_(cells) {}

  bool ok() const { return ok_; }
  bool is_done() const { return ok_ && rest_.size() == 0; }
  bool Require(bool condition) { return ok_ &= condition; }

  template <typename T>
  void GetAll(View<T> values) {
    const int64_t cells = values.size() * sizeof(T) / sizeof(int32_t);
    if (!Require(cells <= rest_.size()) || cells == 0) return;
    std::memcpy(static_cast<void*>(values.data()), rest_.data(),
                cells * sizeof(int32_t));
    rest_ = rest_.From(cells);
  }
  template <typename T>
  T Get() {
    T value = {};
    GetAll<T>({&value, 1});
    return value;
  }
  // Returns a number in [least, end), or `least`.
  int32_t Index(int64_t end, int32_t least = 0) {
    const int32_t index = Get<int32_t>();
    return Require(index == least || (index > least && index < end)) ? index
                                                                     : least;
  }
  // Returns how many items follow, each of at least so many cells.
  int64_t Count(int64_t cells_each = 1) {
    const int64_t count = Get<int64_t>();
    return Require(count >= 0 && count <= rest_.size() / cells_each) ? count
                                                                     : 0;
  }
  // No sum of such scores can overflow.
  double Score(bool may_be_impossible = false) {
    const double score = Get<double>();
    return Require(std::abs(score) < 1e200 ||
                   (may_be_impossible && score == -INFINITY))
               ? score
               : 0;
  }

 private:
  View<const int32_t> rest_;
  bool ok_ = true;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_CELLS_H_
