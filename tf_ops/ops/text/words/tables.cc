#include "tf_ops/ops/text/words/tables.h"

namespace seqops::text {
namespace {

// Whether a token with one word begins it, and that may become a hotword's.
bool BeginsAHotWord(const Vocabulary& vocabulary, int32_t token,
                    const Grafted<WordNode>& words) {
  int32_t node = 0;
  bool begins = false, has_hot_opening = false;
  const auto hot_child = [&](int32_t label) {
    const int32_t child = words.ChildOf(node, label);
    return child > 0 && words[child].hot >= 0 ? child : kNoChild;
  };
  Utf8Reader reader;
  vocabulary.Spell(token, reader, [&](const Letter& letter) {
    begins |= letter.EndsAWord() || StandsAlone(letter.code, vocabulary.splits);
    if (!begins || letter.EndsAWord()) return begins;
    if (letter.MayBeAnEdge()) {
      // Punctuation after a word leaves it what it was.
      has_hot_opening |= node == 0 && hot_child(letter.folded[0]) > 0;
      return node == 0;
    }
    for (int i = 0; i < letter.FoldedSize() && node >= 0; ++i) {
      node = hot_child(letter.folded[i]);
    }
    return node >= 0;
  });
  return node > 0 || has_hot_opening;
}

}  // namespace

WordTables WordTables::Read(const Call& call) {
  WordTables tables = {RowsOf<WordNode>(call[kWords]),
                       RowsOf<float>(call[kWordLogProbs]),
                       {},
                       RowsOf<HotNode>(call[kHotNodes]),
                       RowsOf<PhraseNode>(call[kPhrases]),
                       RowsOf<float>(call[kPhraseProgress]),
                       RowsOf<PhraseNode>(call[kRuns]),
                       std::nullopt};
  if (call[kRichTokens].present) {
    tables.rich_tokens = RowsOf<int32_t>(call[kRichTokens]);
  }
  return tables;
}

void MarkChildren(Grafts<WordNode>& grafts) {
  for (size_t node = 1; node < grafts.nodes.size(); ++node) {
    grafts.nodes[grafts.parents[node]].child_bits |=
        WordNode::BitOf(grafts.nodes[node].label);
  }
}

Grafts<PhraseNode> GraftSet(View<const PhraseNode> stock,
                            std::vector<Word> keys) {
  std::sort(keys.begin(), keys.end());
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  Grafts<PhraseNode> grafts(stock, keys);
  for (const int32_t end : grafts.ends) grafts.nodes[end].worth = 1;
  return grafts;
}

std::optional<HostVector<int32_t>> FindRichTokens(
    const Vocabulary& vocabulary, const Grafted<WordNode>& words,
    View<const int32_t> known) {
  constexpr int64_t kSmallVocabulary = 256, kPlainForEachRich = 8;
  if (vocabulary.classes() <= kSmallVocabulary) return std::nullopt;
  HostVector<int32_t> rich;
  const int32_t* next = known.begin();
  for (int32_t token = 0; token < vocabulary.classes(); ++token) {
    const bool is_known = next != known.end() && *next == token;
    next += is_known;
    if (is_known || BeginsAHotWord(vocabulary, token, words)) {
      rich.push_back(token);
    }
  }
  if (kPlainForEachRich * int64_t(rich.size()) > vocabulary.classes()) {
    return std::nullopt;
  }
  return rich;
}

}  // namespace seqops::text
