// Finds items by their 64-bit hashes. It is filled anew for each frame.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_KEY_INDEX_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_KEY_INDEX_H_

#include <cstdint>

#include "tf_ops/core/host/memory.h"

namespace seqops::text::search {

class KeyIndex {
 public:
  static constexpr int32_t kNone = -1;

  // Takes constant time: a slot counts only if it has the current round.
  void Clear() {
    count_ = 0;
    if (++round_ != 0) return;
    slots_.assign(slots_.size(), {});
    round_ = 1;
  }

  // Returns a key's item, which is kNone until the caller sets it. The
  // reference lasts until the next call.
  int32_t& operator[](uint64_t key) {
    if (8 * count_ > mask_) Grow();
    Slot& slot = Find(key);
    if (slot.round != round_) {
      slot = {key, round_, kNone};
      ++count_;
    }
    return slot.item;
  }

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t round = 0;
    int32_t item = kNone;
  };

  Slot& Find(uint64_t key) {
    for (uint64_t i = key;; ++i) {
      Slot& slot = slots_[i & mask_];
      if (slot.round != round_ || slot.key == key) return slot;
    }
  }

  // Out of line, so that the rest is short enough to be inlined.
  [[gnu::noinline]] void Grow() {
    HostVector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.round == round_) Find(slot.key) = slot;
    }
  }

  HostVector<Slot> slots_ = HostVector<Slot>(256);
  size_t mask_ = slots_.size() - 1, count_ = 0;
  uint32_t round_ = 1;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_KEY_INDEX_H_
