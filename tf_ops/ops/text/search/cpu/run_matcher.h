// Holds a text to a lexicon whose entries are runs of words, as Chinese ones
// are of characters. No space shows where an entry ends, so a state is the set
// of all places in the entries that the words so far can have reached.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_RUN_MATCHER_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_RUN_MATCHER_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "tf_ops/ops/text/search/cpu/cells.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::search {

// State 0 is the start.
class RunMatcher {
 public:
  // Whether the words so far are whole entries.
  bool MayEnd(int32_t state) const { return sets_[state][0] == 0; }

  // Returns the state after a word, or -1. `child_of(node)` gives the node of
  // `runs` that this word leads to, or -1. An optional word may also be passed
  // over.
  template <typename ChildOf>
  int32_t Follow(const Grafted<PhraseNode>& runs, int32_t state,
                 bool is_optional, ChildOf child_of) {
    next_.clear();
    for (const int32_t node : sets_[state]) {
      if (is_optional) next_.push_back(node);
      const int32_t child = child_of(node);
      if (child < 0) continue;
      if (runs[child].worth > 0) next_.push_back(0);
      if (runs[child].first_child != runs[child].end_of_children) {
        next_.push_back(child);
      }
    }
    return next_.empty() ? -1 : StateOfNext();
  }

  void Save(int32_t state, CellWriter& cells) const {
    cells.PutCount(sets_[state].size());
    for (const int32_t node : sets_[state]) cells.Put(node);
  }
  // Returns the new number of a state that was saved.
  int32_t Load(const Grafted<PhraseNode>& runs, CellReader& cells) {
    next_.resize(cells.Count());
    for (int32_t& node : next_) node = cells.Index(runs.size());
    return cells.Require(!next_.empty()) ? StateOfNext() : 0;
  }

 private:
  using Set = std::vector<int32_t>;

  int32_t StateOfNext() {
    std::sort(next_.begin(), next_.end());
    next_.erase(std::unique(next_.begin(), next_.end()), next_.end());
    const auto [place, is_new] = states_.try_emplace(next_, sets_.size());
    if (is_new) sets_.push_back(next_);
    return place->second;
  }

  std::vector<Set> sets_ = {{0}};
  std::map<Set, int32_t> states_ = {{{0}, 0}};
  Set next_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_RUN_MATCHER_H_
