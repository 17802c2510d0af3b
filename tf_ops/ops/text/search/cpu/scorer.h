// All that the search knows of text: which prefixes are allowed, and the terms
// of their score that do not come from the logits.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_SCORER_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_SCORER_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "tf_ops/core/hash.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/search/cpu/model_reader.h"
#include "tf_ops/ops/text/search/cpu/run_matcher.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::search {

// What a token does to the word before it.
enum TokenKind : uint8_t {
  kContinues,  // It only adds letters.
  kBreaks,     // It ends the word as it stands, and may spell more.
  kFinishes,   // It adds letters, and then ends the word.
  kTokenKinds,
};

// What the search has to know while a word begins or ends in punctuation, which
// a list may have or lack. Its nodes are in the trie of words, or 0 for none.
struct Edges {
  bool any() const { return (opened | marks) != 0; }

  // The word so far, with the punctuation that opens it.
  int32_t opened = 0;
  // The marks since the word's last letter. They are inside it if another
  // letter follows.
  int32_t marks = 0;
  // The word without some of those marks: its longest form in the trie, and the
  // longest that goes on with a hotword.
  int32_t match = 0, hot_match = 0;
};

// The start of a text. Different pieces that spell the same letters give equal
// prefixes. Texts are told apart by 64-bit hashes, so that a prefix takes the
// same time and memory however long it is.
struct Prefix {
  enum class Spacing : int8_t {
    kNoText,
    kInText,
    // A space was spelt last. It becomes part of the text only if more follows.
    kSpaceDue,
    // Likewise, and a model of tokens has yet to score the class that spelt it.
    kSpaceOwed,
  };

  // For `node`: no word has a letter yet, or one has that the trie lacks.
  static constexpr int32_t kBetweenWords = 0, kOffTrie = -1;

  bool HasLetters() const { return node != kBetweenWords; }
  bool IsInAWord() const { return HasLetters() || edges.any(); }
  bool IsSpaceDue() const { return spacing >= Spacing::kSpaceDue; }
  // What has been spelt and is not yet part of the text.
  uint64_t Pending() const {
    return uint64_t{bytes.state()} << 2 | static_cast<int>(spacing);
  }
  uint64_t Identity() const {
    return text_hash + cuts_hash + Pending() * kGoldenRatio;
  }

  uint64_t text_hash = 0;
  // How the text is cut into classes, if that counts for its score.
  uint64_t cuts_hash = 0;
  // The last two code points.
  uint64_t tail = 0;
  // The terms of the score for the finished words.
  double settled = 0;
  // The hotwords' part of them. The rest is the language model's.
  double bonuses = 0;
  // Those and a guess at the terms for what is unfinished. It ranks the beam.
  double outlook = 0;
  // The part of the outlook that only an unfinished hotword promises.
  double promise = 0;
  // The outlook after a token is at most this one, plus the rise for the kind
  // of token, plus the token's own gain.
  std::array<double, kTokenKinds> rise = {};
  // Most tokens would take the word off the trie, and so far down the ranking.
  // A token is sure to if its Scorer::BitOf is not among these bits. The
  // outlook after it is then at most this one.
  double outlook_off_trie = 0;
  uint32_t trie_bits = 0;
  // How many letters the unfinished word has, without the marks at its edges.
  int32_t letters = 0;
  // The language model's history, as ModelReader numbers them.
  int32_t history = 0;
  // The states in the trie of words, the hotwords, the pattern and the runs.
  int32_t node = kBetweenWords, phrase = 0, pattern = 0, run = 0;
  Edges edges;
  Utf8Reader bytes;
  Spacing spacing = Spacing::kNoText;
  // Whether rise[kBreaks] has been made exact, by Scorer::Sharpen.
  bool is_sharp = false;
};

// Every position that it takes from a table is checked as it is read. A bad one
// ends that prefix and sets status().
class Scorer {
 public:
  // The settings must have been checked.
  explicit Scorer(const Settings& settings);

  // Returns the empty prefix, and makes all earlier ones invalid.
  Prefix Begin();
  // Returns false if no allowed text begins that way.
  bool Append(int32_t token, Prefix& prefix);
  // Ends the text. Returns the terms of its score, or nothing if it may not
  // end.
  std::optional<double> End(Prefix& prefix);

  // See Prefix::trie_bits. It is 0 for a token that ends a word, or that begins
  // with punctuation.
  uint32_t BitOf(int32_t token) { return FactsOf(token).bit; }
  // See Prefix::rise. The largest gain is -inf for a kind that has no tokens.
  TokenKind KindOf(int32_t token) { return FactsOf(token).kind; }
  double GainOf(int32_t token) { return FactsOf(token).gain; }
  double LargestGain(TokenKind kind) const { return largest_gains_[kind]; }
  // A rich token may gain more than that, so it has to be looked at by itself.
  bool IsRich(int32_t token) const { return tokens_[token].is_rich; }
  const HostVector<int32_t>& RichTokens(TokenKind kind) const {
    return rich_[kind];
  }
  // Asks the language model what ending the word would really gain.
  void Sharpen(Prefix& prefix);

  // Fetches what the next letter will need from the trie.
  void Prefetch(const Prefix& prefix) const {
    if (prefix.trie_bits == 0 || prefix.node == Prefix::kOffTrie) return;
    const uint32_t child = settings_.tables.words[prefix.node].first_child;
    if (child >= settings_.tables.words.size()) return;
    __builtin_prefetch(&settings_.tables.words[child]);
    __builtin_prefetch(&settings_.tables.word_log_probs[child]);
  }

  // A place is a state of the pattern and, if asked, of the lexicon. Prefixes
  // in the same place may be followed by the same letters.
  uint64_t PlaceOf(const Prefix& prefix, bool in_lexicon) const {
    const uint64_t lexicon =
        (uint64_t(prefix.run) << 32 | uint32_t(prefix.node)) +
        Mix(0, uint64_t(prefix.edges.opened) << 32 | prefix.edges.match);
    return Mix(Mix(in_lexicon && settings_.has_lexicon ? lexicon : 0, 0),
               prefix.Pending() << 32 | uint32_t(prefix.pattern));
  }
  // Whether the lexicon allows the word so far to end.
  bool MayEndWord(const Prefix& prefix) const {
    if (!settings_.has_lexicon) return true;
    if (!prefix.HasLetters()) return runs_.MayEnd(prefix.run);
    return IsWord(prefix.node) || prefix.edges.match != 0 ||
           IsWord(prefix.edges.opened);
  }
  // Prefixes with the same key end in the same two letters, and any
  // continuation changes their scores alike.
  uint64_t FutureOf(const Prefix& prefix) const;

  // These take what all prefixes share, and then each of them. Loading follows
  // Begin.
  void Save(CellWriter& cells) const { cells.Put(space_id_); }
  void Load(CellReader& cells) { space_id_ = cells.Get<int32_t>(); }
  void SavePrefix(const Prefix& prefix, CellWriter& cells) const;
  Prefix LoadPrefix(CellReader& cells);

  Status status() const;

 private:
  struct TokenFacts {
    double gain = 0;
    uint32_t bit = 0;
    TokenKind kind = kTokenKinds;  // Until it has been described.
    bool is_rich = false;
    // For a token that only adds one letter to a word, and that no pattern or
    // model of tokens sees: that letter, and its label in the trie. Else 0.
    int32_t code = 0, label = 0;
  };

  const TokenFacts& FactsOf(int32_t token) {
    if (tokens_[token].kind == kTokenKinds) Describe(token);
    return tokens_[token];
  }

  int32_t WordOf(int32_t node) const {
    return node > 0 ? settings_.tables.words[node].word : WordNode::kNoWord;
  }
  bool IsWord(int32_t node) const { return WordOf(node) != WordNode::kNoWord; }
  // Returns -1 if there is none.
  template <typename Node>
  int32_t ChildOf(const Grafted<Node>& trie, const Input& table, int32_t parent,
                  int32_t label);

  void ReadWeights();
  // These four are in token_facts.cc.
  void DescribeAll();
  void DescribeRich();
  [[gnu::noinline]] void Describe(int32_t token);
  TokenFacts DescribeLetters(int32_t token);

  // The most that a token can gain from so many words, whichever they are.
  double MostOfWords(double words) const {
    return words * (std::max(most_of_word_, 0.0) + most_of_hotword_);
  }
  bool IsOnlyASpace(int32_t token) const {
    const View<const Letter> piece = settings_.vocabulary.Piece(token);
    return piece.size() == 1 && piece[0].code == kSpace;
  }
  // The log10 probability of an unknown word with no context.
  double UnknownLogProb(int32_t letters) const {
    return unknown_log_prob_ +
           settings_.letter_log_prob *
               std::max(letters - settings_.free_letters, 0.0);
  }
  bool IsHot(int32_t node) const {
    return node > 0 && settings_.tables.words[node].hot >= 0;
  }
  // Returns the node of the trie of words that a letter leads to.
  int32_t FollowWord(const Letter& letter, int32_t node);
  [[gnu::noinline]] bool AppendPiece(int32_t token, Prefix& prefix);
  bool AppendLetter(const Letter& letter, Prefix& prefix);
  void AddToWord(const Letter& letter, Prefix& prefix);
  // Makes the word as it stands the match of Edges, where it is one.
  void NoteMatches(Prefix& prefix);
  bool FollowPattern(int32_t column, Prefix& prefix);
  // Ends a character that the bytes so far have left unfinished.
  bool EndCharacter(Prefix& prefix);
  bool EndWord(Prefix& prefix);
  // Adds the terms of a model of tokens, before the token's letters are spelt.
  void ScoreToken(int32_t token, Prefix& prefix);
  // Adds the term for the model's next word. If `id` is 0, the model lacks it,
  // and `unknown` is its log10 probability with no context.
  void ScoreByModel(int32_t id, double unknown, Prefix& prefix);
  int32_t FollowPhrase(int32_t phrase, int32_t node);
  double PhraseCredit(const Prefix& prefix) const;
  void LookAhead(Prefix& prefix);
  bool Fail(const Input& table);

  const Settings settings_;
  ModelReader model_;
  RunMatcher runs_;
  bool scores_words_ = false, scores_tokens_ = false;
  // alpha * ln(10) with a model of words, and beta with any model, or else 0.
  double model_weight_ = 0, word_bonus_ = 0;
  // These log10 probabilities have no context. They are the model's own for an
  // unknown word, the one that counts for an unknown word of a hotword, and
  // that for any other one before its letters.
  double models_unknown_ = 0, rare_log_prob_ = 0, unknown_log_prob_ = 0;
  // The most that a word can add to the outlook, and that it can add beside
  // that if it belongs to a hotword.
  double most_of_word_ = 0, most_of_hotword_ = 0;
  // The most that a model of tokens can add for one and a space before it.
  double most_of_token_ = 0;
  // After so many letters, the next one costs the same in any word.
  int32_t telling_letters_ = 0;
  // All classes that spell only a space have this id in a model of tokens.
  int32_t space_id_ = -1;

  HostVector<TokenFacts> tokens_;
  std::array<double, kTokenKinds> largest_gains_;
  std::array<HostVector<int32_t>, kTokenKinds> rich_;
  const Input* damaged_ = nullptr;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_SCORER_H_
