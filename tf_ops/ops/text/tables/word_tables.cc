#include "tf_ops/ops/text/tables/word_tables.h"

#include <string>
#include <utility>
#include <vector>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/words/hotwords.h"

namespace seqops::text::tables {
namespace {

Grafts<WordNode> TrieOf(const std::vector<Entry>& entries) {
  std::vector<Word> keys;
  for (const Entry& entry : entries) keys.push_back(entry.word);
  Grafts<WordNode> trie({}, keys, kNewWordNode);
  MarkChildren(trie);
  for (size_t i = 0; i < entries.size(); ++i) {
    trie.nodes[trie.ends[i]].word = entries[i].id;
  }
  return trie;
}

template <typename T>
HostVector<T> CopyOf(View<const T> values) {
  return {values.begin(), values.end()};
}

}  // namespace

Status MadeTables::Make(const Call& call, const WordLists& lists) {
  const bool has_lexicon = call[kHasLexicon];
  const std::vector<Entry>& entries = has_lexicon ? lists.lexicon : lists.known;
  const Grafts<WordNode> trie = TrieOf(entries);
  const HostVector<double> best = trie.BestBelow([&](size_t i) {
    return entries[i].id ? entries[i].log_prob : -kLargestWeight;
  });
  const HostVector<float> log_probs(best.begin(), best.end());
  if (has_lexicon) known_words = TrieOf(lists.known).nodes;

  WordTables stock;
  stock.words = ViewOf(trie.nodes);
  stock.word_log_probs = ViewOf(log_probs);
  Hotwords hotwords({call, stock, ViewOf(lists.parts.trie), ViewOf(known_words),
                     ViewOf(lists.twins), lists.costs.rare_log_prob,
                     call[kLanguageModel].shape[0] > 0});
  SEQOPS_RETURN_IF_ERROR(
      hotwords.Read({}, /*skips_own=*/call[kSkipsUnspellable]));
  SEQOPS_RETURN_IF_ERROR(hotwords.GraftWords());
  const WordTables& grafted = hotwords.tables();
  words = grafted.words.Flatten();
  word_log_probs = grafted.word_log_probs.Flatten();
  hot_nodes = CopyOf(grafted.hot_nodes);
  phrases = CopyOf(grafted.phrases);
  phrase_progress = CopyOf(grafted.phrase_progress);

  stock.words = ViewOf(words);
  if (HasSeveralWords(lists.runs) || HasSeveralWords(hotwords.runs())) {
    std::vector<std::u32string> keys;
    for (const auto* some : {&lists.runs, &hotwords.runs()}) {
      for (const auto& run : *some) keys.push_back(RunKeyOf(run, stock));
    }
    runs = GraftSet({}, {keys.begin(), keys.end()}).nodes;
  }
  if (call[kClassIsWord]) return {};
  const Vocabulary vocabulary = Vocabulary::Read(call);
  HostVector<int32_t> not_plain;
  for (int32_t token = 0; token < vocabulary.classes(); ++token) {
    if (!vocabulary.IsPlain(token)) not_plain.push_back(token);
  }
  rich_tokens = FindRichTokens(vocabulary, stock.words, ViewOf(not_plain));
  return {};
}

}  // namespace seqops::text::tables
