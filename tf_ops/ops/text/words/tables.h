// The tables of words that a search reads. Saved models hold them, so their
// layout can never change. One that is not needed is empty.

#ifndef TF_OPS_OPS_TEXT_WORDS_TABLES_H_
#define TF_OPS_OPS_TEXT_WORDS_TABLES_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "tf_ops/ops/text/common/vocabulary.h"
#include "tf_ops/ops/text/words/trie.h"

namespace seqops::text {

// In the trie of words, a label is a folded code point.
struct WordNode : TrieNode {
  static constexpr int32_t kNoWord = -1;
  // A word of a hotword that the language model lacks.
  static constexpr int32_t kUnknownHotword = -2;

  // One of those two, or else the id of the word that ends here in the language
  // model. It is 0 if that lacks the word, or there is no model.
  int32_t word;
  // Its HotNode if it begins a word of a hotword, or else -1.
  int32_t hot;
  // Has the bit BitOf(label) of each child.
  uint32_t child_bits;

  static uint32_t BitOf(int32_t label) { return 1u << (label & 31); }
};

// What the search may hope for from the hotwords' words below a node.
struct HotNode {
  // Their best log10 probability with no context.
  float log_prob;
  // The most of a hotword's worth that the node spells, and that it may with
  // one more piece.
  float progress, next_progress;
};

// The trie of hotwords is an automaton of Aho and Corasick. A label is the
// WordNode of a word.
struct PhraseNode : TrieNode {
  // The node of the longest proper suffix of its words.
  int32_t fallback;
  // The worth of the hotwords that end here. Weights::hotword_score is the
  // bonus for a worth of 1.
  int32_t worth;
};

// [cells] See ngram/format.h.
inline constexpr Input kLanguageModel = {"language_model", DType::kInt32};
// [word nodes][WordNode]
inline constexpr Input kWords = {"words", DType::kInt32};
// [word nodes] The best log10 probability, with no context, of the words below.
inline constexpr Input kWordLogProbs = {"word_log_probs", DType::kFloat32};
// [hot nodes][HotNode]
inline constexpr Input kHotNodes = {"hot_nodes", DType::kFloat32};
// [phrase nodes][PhraseNode]
inline constexpr Input kPhrases = {"phrases", DType::kInt32};
// [phrase nodes] The most of an unfinished hotword's worth that a node spells.
inline constexpr Input kPhraseProgress = {"phrase_progress", DType::kFloat32};
// [run nodes][PhraseNode] If some entry of the lexicon is several words, a trie
// of all its entries. One ends where the worth is 1.
inline constexpr Input kRuns =
    Input{"runs", {"Truns", {DType::kInt32}}}.Optional();
// [model's words] The next lower id that is the same word of a text, or 0.
inline constexpr Input kTwins =
    Input{"twins", {"Ttwins", {DType::kInt32}}}.Optional();
// [rich tokens] If a large vocabulary has only few classes that are not
// Vocabulary::IsPlain or that begin a word of a hotword, those. They spare a
// call from looking at every class.
inline constexpr Input kRichTokens =
    Input{"rich_tokens", {"Trich_tokens", {DType::kInt32}}}.Optional();

// Whether only the words in the trie are allowed.
inline constexpr Attr<bool> kHasLexicon = {"has_lexicon", false};
// The log10 probability of a word that the model lacks, which its context can
// only lower. With 0, the model's own n-grams for unknown words count instead.
inline constexpr Attr<float> kRareLogProb = {"rare_log_prob", 0};

// The inputs of the same names.
struct WordTables {
  static WordTables Read(const Call& call);

  // The label that a node of `words` has among the runs.
  int32_t RunLabelOf(int32_t node) const {
    const int64_t graft = node - words.stock().size();
    return graft >= 0 && origins[graft] >= 0 ? origins[graft] : node;
  }

  Grafted<WordNode> words;
  Grafted<float> word_log_probs;
  View<const int32_t> origins;  // Of the grafts of those two.
  View<const HotNode> hot_nodes;
  View<const PhraseNode> phrases;
  View<const float> phrase_progress;
  Grafted<PhraseNode> runs;
  std::optional<View<const int32_t>> rich_tokens;
};

// Sets WordNode::child_bits.
void MarkChildren(Grafts<WordNode>& grafts);
inline constexpr WordNode kNewWordNode = {{}, WordNode::kNoWord, -1, 0};

// Returns a trie in which the keys end where the worth is 1. They may be in any
// order.
Grafts<PhraseNode> GraftSet(View<const PhraseNode> stock,
                            std::vector<Word> keys);

// Returns the input rich_tokens, or nothing if it would save no time. `known`
// lists some, and among them all that are not plain.
std::optional<HostVector<int32_t>> FindRichTokens(
    const Vocabulary& vocabulary, const Grafted<WordNode>& words,
    View<const int32_t> known);

// log10(10^a + 10^b), for finite a and b.
inline double Log10Add(double a, double b) {
  return std::max(a, b) + std::log1p(std::pow(10, -std::abs(a - b))) / M_LN10;
}

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_WORDS_TABLES_H_
