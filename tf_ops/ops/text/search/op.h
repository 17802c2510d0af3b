// CTC beam search for the best texts under a language model, a lexicon, a
// pattern and hotwords. docs/text.md defines the score.
//
// ../tables makes the tables of words. Saved models hold them, so their
// layout can never change. One that is not needed is empty.

#ifndef TF_OPS_OPS_TEXT_SEARCH_OP_H_
#define TF_OPS_OPS_TEXT_SEARCH_OP_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tf_ops/ops/text/common/vocabulary.h"

namespace seqops::text::search {

// The nodes of a trie, with the root first. A node's children lie together,
// sorted by their labels.
struct TrieNode {
  int32_t label, first_child, end_of_children;
};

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

// The columns of a pattern. The others belong to letters.
inline constexpr int32_t kAcceptsColumn = 0;
inline constexpr int32_t kSpaceColumn = 1;

// A threshold of kLargestWeight is infinite, so that a graph can hold it under
// enable_check_numerics.
struct Weights {
  double alpha, beta, unknown_offset, hotword_score, beam_threshold;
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
// [C] If the model is one of tokens, each class's id in it. It is 0 for a class
// that the model lacks, and negative for one that does not count.
inline constexpr Input kTokenIds =
    Input{"token_ids", {"Ttoken_ids", {DType::kInt32}}}.Optional();
// [rich tokens] If a large vocabulary has only few classes that are not
// Vocabulary::IsPlain or that begin a word of a hotword, those. They spare a
// call from looking at every class.
inline constexpr Input kRichTokens =
    Input{"rich_tokens", {"Trich_tokens", {DType::kInt32}}}.Optional();
// [states][columns] The next state, or -1. The first state is the start.
inline constexpr Input kPattern = {"pattern", DType::kInt32};
// [Weights]
inline constexpr Input kWeights = {"weights", DType::kFloat64};

inline constexpr Attr<int64_t> kBeamWidth = {"beam_width", 100};
inline constexpr Attr<int64_t> kTopPaths = {"top_paths", 1};
// Whether only the words in the trie are allowed.
inline constexpr Attr<bool> kHasLexicon = {"has_lexicon", false};
// The log10 probability of a word that the model lacks, which its context can
// only lower. With 0, the model's own n-grams for unknown words count instead.
inline constexpr Attr<float> kRareLogProb = {"rare_log_prob", 0};
// Unless the word is a hotword's, each letter after the first free_letters adds
// letter_log_prob to that.
inline constexpr Attr<float> kFreeLetters = {"free_letters", 0};
inline constexpr Attr<float> kLetterLogProb = {"letter_log_prob", 0};

// [B, top_paths, T] Tokens that spell each text, padded with -1.
inline constexpr Output kTokens = {"tokens", DType::kInt32};
// [B, top_paths]
inline constexpr Output kScores = {"scores", DType::kFloat32};

const Op& Definition();

// log10(10^a + 10^b), for finite a and b.
inline double Log10Add(double a, double b) {
  return std::max(a, b) + std::log1p(std::pow(10, -std::abs(a - b))) / M_LN10;
}

// All of a call but its frames and outputs.
struct Settings {
  static Settings Read(const Call& call);
  Status CheckValues() const;

  Vocabulary vocabulary;
  View<const uint32_t> language_model;
  View<const WordNode> words;
  View<const float> word_log_probs;
  View<const HotNode> hot_nodes;
  View<const PhraseNode> phrases;
  View<const float> phrase_progress;
  Matrix<const int32_t> pattern;
  Weights weights;
  double rare_log_prob, free_letters, letter_log_prob;
  int64_t beam_width, top_paths;
  bool has_lexicon, class_is_word;
  View<const PhraseNode> runs;
  View<const int32_t> twins, token_ids, rich_tokens;
  bool has_rich_tokens;
};

struct Problem : ctc::FrameProblem {
  static Problem Read(const Call& call);
  Status CheckValues() const;

  Settings settings;
  int32_t* tokens;
  float* scores;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_OP_H_
