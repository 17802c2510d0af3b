// Tries as flat tables, and a way to add a few keys to a large one without
// copying it.
//
// The table that stays as it is, is the stock. The grafts are copies of the
// nodes that the new keys pass, and of their siblings. They are numbered on
// from the stock's nodes, but the first of them is the new root, node 0.

#ifndef TF_OPS_OPS_TEXT_WORDS_TRIE_H_
#define TF_OPS_OPS_TEXT_WORDS_TRIE_H_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/limits.h"
#include "tf_ops/core/view.h"

namespace seqops::text {

// A key. In a trie of words, it is their folded code points.
using Word = std::u32string_view;

// The root comes first. A node's children lie together, sorted by their labels.
struct TrieNode {
  int32_t label, first_child, end_of_children;
};

// What ChildOf returns in place of a node.
inline constexpr int32_t kNoChild = -1, kDamagedChild = -2;

// A value for each node of a stock and its grafts.
template <typename T>
class Grafted {
 public:
  Grafted(View<const T> stock = {}, View<const T> grafts = {})
      : stock_(stock),
        grafts_(grafts),
        root_(grafts.size() > 0 ? grafts.data() : stock.data()) {}

  View<const T> stock() const { return stock_; }
  int64_t size() const { return stock_.size() + grafts_.size(); }

  const T& operator[](int64_t node) const {
    if (grafts_.size() == 0) return stock_[node];
    if (node == 0) return *root_;
    return node < stock_.size() ? stock_[node] : grafts_[node - stock_.size()];
  }

  // Returns a node's children, or null if the table is damaged.
  const T* ChildrenOf(const TrieNode& parent) const {
    const int64_t first = parent.first_child, end = parent.end_of_children;
    const bool fits = first > 0 && first < end &&
                      end <= (first < stock_.size() ? stock_.size() : size());
    return fits ? &(*this)[first] : nullptr;
  }

  int32_t ChildOf(int32_t parent, int32_t label) const {
    const TrieNode& node = (*this)[parent];
    int64_t count = int64_t{node.end_of_children} - node.first_child;
    if (count == 0) return kNoChild;
    const T* const children = ChildrenOf(node);
    if (children == nullptr) return kDamagedChild;
    // A binary search without branches, which could not be predicted.
    int64_t first = 0;
    while (count > 1) {
      const int64_t half = count / 2;
      first += children[first + half].label <= label ? half : 0;
      count -= half;
    }
    return children[first].label == label ? node.first_child + first : kNoChild;
  }

  // Returns the node of a key, or a negative number.
  int32_t Find(Word key) const {
    int32_t node = size() > 0 ? 0 : kNoChild;
    for (size_t i = 0; i < key.size() && node >= 0; ++i) {
      node = ChildOf(node, key[i]);
    }
    return node;
  }

  // Returns all values as one table.
  HostVector<T> Flatten() const {
    HostVector<T> values(stock_.begin(), stock_.end());
    values.insert(values.end(), grafts_.begin(), grafts_.end());
    if (!values.empty()) values[0] = *root_;
    return values;
  }

 private:
  View<const T> stock_, grafts_;
  const T* root_;
};

// Makes the grafts for some keys. With no stock, they are a whole trie. Its own
// members count nodes from the first graft, and in the order of their depths.
template <typename Node>
struct Grafts {
  Grafts() = default;
  // The keys are sorted and differ. A new node begins as a copy of `blank`.
  Grafts(View<const Node> stock, const std::vector<Word>& keys, Node blank = {})
      : ends(keys.size()) {
    // The keys that pass through each node.
    HostVector<std::pair<size_t, size_t>> ranges;
    const auto add = [&](int32_t origin, int32_t parent, size_t first,
                         size_t last) {
      if (stock.size() + nodes.size() == kLargestIndex) throw std::bad_alloc();
      nodes.push_back(origin < 0 ? blank : stock[origin]);
      origins.push_back(origin);
      parents.push_back(parent);
      depths.push_back(parent < 0 ? 0 : depths[parent] + 1);
      ranges.emplace_back(first, last);
    };
    add(stock.size() > 0 ? 0 : -1, -1, 0, keys.size());
    for (size_t node = 0; node < nodes.size(); ++node) {
      auto [key, last] = ranges[node];
      const size_t depth = depths[node];
      if (key < last && keys[key].size() == depth) ends[key++] = node;
      if (key == last) continue;
      int32_t old = nodes[node].first_child, end = nodes[node].end_of_children;
      if (old != end && !Grafted(stock).ChildrenOf(nodes[node])) {
        is_damaged = true;
        old = end;
      }
      nodes[node].first_child = stock.size() + nodes.size();
      while (key < last) {
        const size_t first = key;
        const int32_t label = keys[key][depth];
        while (key < last && int32_t(keys[key][depth]) == label) ++key;
        while (old < end && stock[old].label < label) add(old++, node, 0, 0);
        add(old < end && stock[old].label == label ? old++ : -1, node, first,
            key);
        nodes.back().label = label;
      }
      while (old < end) add(old++, node, 0, 0);
      nodes[node].end_of_children = stock.size() + nodes.size();
    }
  }

  // Returns for each node the largest `value(key)` of the keys that pass it.
  template <typename Value>
  HostVector<double> BestBelow(Value value) const {
    HostVector<double> best(nodes.size(), -kLargestWeight);
    for (size_t key = 0; key < ends.size(); ++key) best[ends[key]] = value(key);
    for (size_t node = nodes.size() - 1; node > 0; --node) {
      best[parents[node]] = std::max(best[parents[node]], best[node]);
    }
    return best;
  }

  HostVector<Node> nodes;
  // The stock's node that each is a copy of, or -1.
  HostVector<int32_t> origins;
  HostVector<int32_t> parents, depths;
  HostVector<int32_t> ends;  // The node of each key.
  bool is_damaged = false;
};

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_WORDS_TRIE_H_
