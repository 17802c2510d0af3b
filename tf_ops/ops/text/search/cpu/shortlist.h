// A list that is filled without branches. Which hypotheses or tokens pass a
// test cannot be predicted, and a wrong guess costs more than many tests.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_SHORTLIST_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_SHORTLIST_H_

#include <cstddef>

#include "tf_ops/core/check.h"
#include "tf_ops/core/host/memory.h"

namespace seqops::text::search {

template <typename T>
class Shortlist {
 public:
  Shortlist() = default;
  Shortlist(const Shortlist&) = delete;

  // Empties it, with room for so many calls of AddIf.
  void Reset(int64_t candidates) {
    if (candidates > capacity_) Grow(candidates);
    end_ = begin();
  }
  void AddIf(bool passes, const T& value) {
    SEQOPS_DCHECK(int64_t(size()) < capacity_);
    *end_ = value;
    end_ += passes;
  }
  // Drops the values that fail `test`, which sees each once and in order.
  template <typename Test>
  void Filter(Test test) {
    T* kept = begin();
    for (T& value : *this) {
      const bool passes = test(value);
      *kept = value;
      kept += passes;
    }
    end_ = kept;
  }

  T* begin() { return room_.data(); }
  T* end() { return end_; }
  size_t size() const { return end_ - room_.data(); }
  bool empty() const { return end_ == room_.data(); }
  T& operator[](size_t i) { return room_[i]; }

 private:
  [[gnu::noinline]] void Grow(int64_t candidates) {
    capacity_ = candidates + candidates / 2 + 128;
    room_ = HostVector<T>(capacity_);
  }

  HostVector<T> room_;
  int64_t capacity_ = 0;
  T* end_ = nullptr;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_SHORTLIST_H_
