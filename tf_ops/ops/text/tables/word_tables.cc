#include "tf_ops/ops/text/tables/word_tables.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tf_ops/core/limits.h"

namespace seqops::text::tables {
namespace {

using search::TrieNode;
using search::WordNode;

constexpr float kLeast = -kLargestWeight;

// Returns 0 if there is none.
template <typename Node>
int32_t ChildOf(const HostVector<Node>& nodes, int32_t parent, int32_t label) {
  const auto last = nodes.begin() + nodes[parent].end_of_children;
  const auto found = std::partition_point(
      nodes.begin() + nodes[parent].first_child, last,
      [&](const TrieNode& node) { return node.label < label; });
  return found != last && found->label == label ? found - nodes.begin() : 0;
}

// Its nodes are in the order of their depths.
struct Trie {
  // The keys are sorted and differ.
  explicit Trie(const std::vector<Word>& keys) : ends(keys.size()) {
    // The keys that pass through each node.
    HostVector<std::pair<size_t, size_t>> ranges = {{0, keys.size()}};
    nodes = {{}};
    parents = {-1};
    depths = {0};
    for (size_t node = 0; node < nodes.size(); ++node) {
      auto [key, last] = ranges[node];
      const size_t depth = depths[node];
      if (key < last && keys[key].size() == depth) ends[key++] = node;
      nodes[node].first_child = nodes.size();
      while (key < last) {
        const size_t first = key;
        while (key < last && keys[key][depth] == keys[first][depth]) ++key;
        if (nodes.size() == kLargestIndex) throw std::bad_alloc();
        nodes.push_back({int32_t(keys[first][depth]), 0, 0});
        parents.push_back(node);
        depths.push_back(depth + 1);
        ranges.emplace_back(first, key);
      }
      nodes[node].end_of_children = nodes.size();
    }
  }

  // Returns for each node the largest `value(key)` of the keys that pass it.
  template <typename Value>
  HostVector<double> BestBelow(Value value) const {
    HostVector<double> best(nodes.size(), kLeast);
    for (size_t key = 0; key < ends.size(); ++key) best[ends[key]] = value(key);
    for (size_t node = nodes.size() - 1; node > 0; --node) {
      best[parents[node]] = std::max(best[parents[node]], best[node]);
    }
    return best;
  }

  HostVector<TrieNode> nodes;
  HostVector<int32_t> parents, depths;
  HostVector<int32_t> ends;  // The node of each key.
};

void AddWords(const WordLists& lists, const Trie& trie, WordTables& tables) {
  const std::vector<Entry>& entries = lists.entries;
  for (const TrieNode& node : trie.nodes) {
    uint32_t bits = 0;
    for (int32_t i = node.first_child; i < node.end_of_children; ++i) {
      bits |= WordNode::BitOf(trie.nodes[i].label);
    }
    tables.words.push_back({node, WordNode::kNoWord, -1, bits});
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    const bool is_unknown_hotword = entries[i].id == 0 && entries[i].share > 0;
    tables.words[trie.ends[i]].word =
        is_unknown_hotword ? WordNode::kUnknownHotword : entries[i].id;
  }
  const HostVector<double> best = trie.BestBelow(
      [&](size_t i) { return entries[i].id ? entries[i].log_prob : kLeast; });
  tables.word_log_probs.assign(best.begin(), best.end());
}

void AddHotNodes(const WordLists& lists, const Trie& trie, WordTables& tables) {
  const std::vector<Entry>& entries = lists.entries;
  const HostVector<double> per_letter = trie.BestBelow(
      [&](size_t i) { return entries[i].share / entries[i].word.size(); });
  const HostVector<double> log_probs = trie.BestBelow([&](size_t i) {
    return entries[i].share > 0 ? entries[i].log_prob : kLeast;
  });
  for (size_t node = 0; node < trie.nodes.size(); ++node) {
    if (per_letter[node] <= 0) continue;
    const float progress = trie.depths[node] * per_letter[node];
    tables.words[node].hot = tables.hot_nodes.size();
    tables.hot_nodes.push_back({float(log_probs[node]), progress, progress});
    int32_t above = trie.parents[node];
    for (size_t i = 0; i < lists.stride && above >= 0; ++i) {
      float& next = tables.hot_nodes[tables.words[above].hot].next_progress;
      next = std::max(next, progress);
      above = trie.parents[above];
    }
  }
}

// Returns the words' nodes, which are the labels of a phrase or a run.
std::u32string KeyOf(const std::vector<Word>& phrase, const Trie& words) {
  std::u32string key;
  for (const Word word : phrase) {
    int32_t node = 0;
    for (const char32_t code : word) node = ChildOf(words.nodes, node, code);
    key += node;
  }
  return key;
}

void AddRuns(const WordLists& lists, const Trie& words, WordTables& tables) {
  std::set<std::u32string> keys;
  for (const auto& run : lists.runs) keys.insert(KeyOf(run, words));
  const Trie trie({keys.begin(), keys.end()});
  for (const TrieNode& node : trie.nodes) tables.runs.push_back({node, 0, 0});
  for (const int32_t end : trie.ends) tables.runs[end].worth = 1;
}

void AddPhrases(const WordLists& lists, const Trie& words, WordTables& tables) {
  std::vector<std::pair<std::u32string, const Hotword*>> sorted;
  for (const Hotword& hotword : lists.hotwords) {
    sorted.emplace_back(KeyOf(hotword.words, words), &hotword);
  }
  std::sort(sorted.begin(), sorted.end());
  std::vector<Word> keys;
  for (const auto& [key, hotword] : sorted) keys.push_back(key);
  const Trie trie(keys);

  auto& nodes = tables.phrases;
  auto& progress = tables.phrase_progress;
  for (const TrieNode& node : trie.nodes) nodes.push_back({node, 0, 0});
  progress.resize(nodes.size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    const Hotword& hotword = *sorted[i].second;
    // A finished hotword has already earned its bonus, so it has no progress.
    nodes[trie.ends[i]].worth = hotword.worth;
    for (int32_t node = trie.parents[trie.ends[i]]; node > 0;
         node = trie.parents[node]) {
      progress[node] =
          std::max<float>(progress[node], hotword.ShareOf(trie.depths[node]));
    }
  }
  for (size_t node = 1; node < nodes.size(); ++node) {
    int32_t& fallback = nodes[node].fallback;
    for (int32_t suffix = trie.parents[node]; suffix > 0 && fallback == 0;) {
      suffix = nodes[suffix].fallback;
      fallback = ChildOf(trie.nodes, suffix, nodes[node].label);
    }
    nodes[node].worth += nodes[fallback].worth;
    progress[node] = std::max(progress[node], progress[fallback]);
  }
}

// Whether a token with one word begins it, and that may become a hotword's.
bool BeginsAHotWord(const Vocabulary& vocabulary, int32_t token,
                    const WordTables& tables) {
  int32_t node = 0;
  bool begins = false;
  Utf8Reader reader;
  return vocabulary.Spell(token, reader, [&](const Letter& letter) {
    begins |= letter.EndsAWord() || StandsAlone(letter.code, vocabulary.splits);
    for (int i = 0; i < letter.FoldedSize() && !letter.EndsAWord(); ++i) {
      node = ChildOf(tables.words, node, letter.folded[i]);
      if (!begins || node == 0 || tables.words[node].hot < 0) return false;
    }
    return true;
  }) && node > 0;
}

}  // namespace

std::optional<HostVector<int32_t>> FindRichTokens(const Call& call,
                                                  const WordTables& tables) {
  constexpr int64_t kSmallVocabulary = 256, kPlainForEachRich = 8;
  const Vocabulary vocabulary = Vocabulary::Read(call);
  if (vocabulary.classes() <= kSmallVocabulary || call[kClassIsWord]) return {};
  HostVector<int32_t> rich;
  for (int32_t token = 0; token < vocabulary.classes(); ++token) {
    if (!vocabulary.IsPlain(token) ||
        BeginsAHotWord(vocabulary, token, tables)) {
      rich.push_back(token);
    }
  }
  if (kPlainForEachRich * int64_t(rich.size()) > vocabulary.classes())
    return {};
  return rich;
}

WordTables::WordTables(const WordLists& lists) {
  std::vector<Word> keys;
  for (const Entry& entry : lists.entries) keys.push_back(entry.word);
  const Trie trie(keys);
  AddWords(lists, trie, *this);
  if (!lists.runs.empty()) AddRuns(lists, trie, *this);
  if (lists.hotwords.empty()) return;
  AddHotNodes(lists, trie, *this);
  AddPhrases(lists, trie, *this);
}

}  // namespace seqops::text::tables
