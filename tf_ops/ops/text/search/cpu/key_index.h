// Finds items by their 64-bit hashes. It is filled anew for each frame, so it
// is emptied in constant time, and adding a key never has to search.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_KEY_INDEX_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_KEY_INDEX_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "tf_ops/core/host/memory.h"

namespace seqops::text::search {

// Items are numbered in the order of their adding. A negative number is none.
class KeyIndex {
 public:
  void Clear() {
    first_ += std::exchange(size_, 0);
    if (first_ > 1 << 30) Rebuild();
  }

  void Add(uint64_t key) {
    if (size_ == capacity_) Grow(size_ + 1);
    Link(size_++, key);
  }
  // Takes the place of Clear, and of Add for the `key` of each item.
  template <typename Item>
  void Assign(const HostVector<Item>& items, uint64_t Item::* key) {
    Clear();
    if (int64_t(items.size()) > capacity_) Grow(items.size());
    int64_t size = 0;
    for (const Item& item : items) Link(size++, item.*key);
    size_ = size;
  }

  // It is true wherever Before finds an item, and seldom elsewhere.
  bool MayRepeat(int32_t item) const { return entries_[item].earlier >= 0; }
  // Returns the last item with a key.
  int32_t Find(uint64_t key) const {
    return Search(buckets_[key & mask_] - first_, key);
  }
  // Returns the one before an item that has the same key.
  int32_t Before(int32_t item) const {
    return Search(entries_[item].earlier, entries_[item].key);
  }
  // Returns a key's item, which is the next number if the key is new.
  int32_t FindOrAdd(uint64_t key) {
    if (const int32_t item = Find(key); item >= 0) return item;
    Add(key);
    return size_ - 1;
  }

 private:
  // So many that a key's bucket seldom has another.
  static constexpr int64_t kBucketsPerItem = 8;
  static constexpr int64_t kFirstCapacity = 256;

  struct Entry {
    uint64_t key;
    int32_t earlier;  // The item before it in its bucket.
  };

  void Link(int64_t item, uint64_t key) {
    const int64_t first = first_;
    const uint32_t last = std::exchange(buckets_[key & mask_], first + item);
    entries_[item] = {key, int32_t(last - first)};
  }
  int32_t Search(int32_t item, uint64_t key) const {
    while (item >= 0 && entries_[item].key != key) {
      item = entries_[item].earlier;
    }
    return item;
  }

  // Out of line, so that the rest is short enough to be inlined.
  [[gnu::noinline]] void Grow(int64_t items) {
    capacity_ = kFirstCapacity;
    while (capacity_ < items) capacity_ *= 2;
    entries_.resize(capacity_);
    mask_ = kBucketsPerItem * capacity_ - 1;
    Rebuild();
  }
  [[gnu::noinline]] void Rebuild() {
    // A new vector is zeroed many times as fast as assign would do it.
    buckets_ = std::vector<uint32_t>(mask_ + 1);
    first_ = 1;
    for (int64_t i = 0; i < size_; ++i) Link(i, entries_[i].key);
  }

  HostVector<Entry> entries_;
  // Each holds its last item plus `first_`. So raising that empties them all.
  std::vector<uint32_t> buckets_ = {0};
  int64_t first_ = 1, size_ = 0, capacity_ = 0, mask_ = 0;
};

// A number for each key.
class KeyMap {
 public:
  static constexpr int32_t kNone = -1;

  void Clear() {
    index_.Clear();
    values_.clear();
  }
  // It is kNone until the caller sets it. The reference lasts until the next
  // call.
  int32_t& operator[](uint64_t key) {
    const size_t item = index_.FindOrAdd(key);
    if (item == values_.size()) values_.push_back(kNone);
    return values_[item];
  }

 private:
  KeyIndex index_;
  HostVector<int32_t> values_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_KEY_INDEX_H_
