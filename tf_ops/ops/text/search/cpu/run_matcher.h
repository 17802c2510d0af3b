// Holds a text to a lexicon whose entries are runs of words, as Chinese ones
// are of characters. No space shows where an entry ends, so a state is the set
// of all places in the entries that the words so far can have reached.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_RUN_MATCHER_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_RUN_MATCHER_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::search {

// State 0 is the start.
class RunMatcher {
 public:
  // Whether the words so far are whole entries.
  bool MayEnd(int32_t state) const { return sets_[state][0] == 0; }

  // Returns the state after a word, or -1. `child_of(node)` gives the node of
  // `runs` that this word leads to, or -1.
  template <typename ChildOf>
  int32_t Follow(View<const PhraseNode> runs, int32_t state, ChildOf child_of) {
    next_.clear();
    for (const int32_t node : sets_[state]) {
      const int32_t child = child_of(node);
      if (child < 0) continue;
      if (runs[child].worth > 0) next_.push_back(0);
      if (runs[child].first_child != runs[child].end_of_children) {
        next_.push_back(child);
      }
    }
    if (next_.empty()) return -1;
    std::sort(next_.begin(), next_.end());
    next_.erase(std::unique(next_.begin(), next_.end()), next_.end());
    const auto [place, is_new] = states_.try_emplace(next_, sets_.size());
    if (is_new) sets_.push_back(next_);
    return place->second;
  }

 private:
  using Set = std::vector<int32_t>;

  std::vector<Set> sets_ = {{0}};
  std::map<Set, int32_t> states_ = {{{0}, 0}};
  Set next_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_RUN_MATCHER_H_
