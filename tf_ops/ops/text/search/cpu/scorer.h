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
#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/search/cpu/model_reader.h"
#include "tf_ops/ops/text/search/cpu/prefix.h"
#include "tf_ops/ops/text/search/cpu/run_matcher.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::search {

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
  bool HasTokens(TokenKind kind) const {
    return largest_gains_[kind] > -INFINITY || !rich_[kind].empty();
  }
  // All of a kind's tokens if they are only a few, as a space is, or else none.
  View<const int32_t> FewTokens(TokenKind kind) const {
    return ViewOf(few_[kind]);
  }
  // Fetches what Sharpen will need from the language model.
  void PrefetchWordEnd(const Prefix& prefix) {
    if (!scores_words_) return;
    model_.Prefetch(prefix.history, std::max(WordOf(prefix.node), 0));
  }
  // Asks the language model what ending the word would really gain.
  void Sharpen(Prefix& prefix);

  // A place is a state of the pattern and, if asked, of the lexicon. Prefixes
  // in the same place may be followed by the same letters.
  uint64_t PlaceOf(const Prefix& prefix, bool in_lexicon) const {
    const uint64_t lexicon =
        Pair(prefix.run, prefix.node) +
        Mix(0, Pair(prefix.edges.opened, prefix.edges.match));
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
  // Hypotheses with the same key end in the same two letters and token, and any
  // continuation changes their scores alike.
  uint64_t FutureOf(const Prefix& prefix, int32_t token) const {
    const uint64_t word =
        Pair(std::min(prefix.letters, telling_letters_), prefix.node);
    const uint64_t last = Pair(int(prefix.spacing), token) * kGoldenRatio;
    return Mix(Mix(prefix.context + last, prefix.tail), word);
  }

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

  // An unfinished word's part of the members of Prefix that have these names.
  // It does not depend on the words before it.
  struct Guess {
    double outlook, promise, outlook_off_trie;
    std::array<double, kTokenKinds> rise;
    uint32_t trie_bits;
    int32_t node;
  };
  // The guess after a letter, with a hash of that letter and the word before
  // it.
  struct Step {
    uint64_t key = 0;
    Guess guess;
  };

  static uint64_t Pair(uint32_t high, uint32_t low) {
    return uint64_t{high} << 32 | low;
  }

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
  Guess GuessAt(int32_t node, int32_t letters, const Edges& edges);
  // `node` is the word's before the letter, and `letters` counts that too.
  [[gnu::noinline]] void MakeStep(int32_t node, int32_t label, int32_t letters,
                                  Step& step);
  // Sets all members that follow from the others.
  void LookAhead(Prefix& prefix);
  void TakeGuess(const Guess& guess, Prefix& prefix);
  [[gnu::noinline]] void AddPhraseCredit(Prefix& prefix);
  uint64_t ContextOf(const Prefix& prefix) const;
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
  std::array<HostVector<int32_t>, kTokenKinds> rich_, few_;
  Guess between_words_;
  std::array<Step, 512> steps_;  // The latest, by their keys.
  const Input* damaged_ = nullptr;
};

// Most tokens are a mere letter, which has been tried at the same place of a
// word in an earlier frame or hypothesis.
inline bool Scorer::Append(int32_t token, Prefix& prefix) {
  const TokenFacts& facts = FactsOf(token);
  if (facts.label == 0 || prefix.bytes.state() != 0 || prefix.edges.any()) {
    return AppendPiece(token, prefix);
  }
  prefix.letters += prefix.letters < kLargestIndex - 4;
  // All ways off the trie are one step. A mask needs no branch.
  const bool stays = prefix.trie_bits & facts.bit;
  const uint64_t way = Pair(prefix.node, facts.label) & -uint64_t{stays};
  const uint64_t key = Mix(way, prefix.letters * kGoldenRatio);
  Step& step = steps_[key % steps_.size()];
  if (step.key != key) {
    step.key = key;
    MakeStep(stays ? prefix.node : Prefix::kOffTrie, facts.label,
             prefix.letters, step);
  }
  prefix.node = step.guess.node;
  if (settings_.has_lexicon && prefix.node == Prefix::kOffTrie) return false;
  if (prefix.IsSpaceDue()) prefix.Spell(kSpace);
  prefix.Spell(facts.code);
  prefix.spacing = Prefix::Spacing::kInText;
  prefix.is_sharp = false;
  TakeGuess(step.guess, prefix);
  return damaged_ == nullptr;
}

inline void Scorer::TakeGuess(const Guess& guess, Prefix& prefix) {
  prefix.outlook = prefix.settled + guess.outlook;
  prefix.promise = guess.promise;
  prefix.outlook_off_trie = prefix.settled + guess.outlook_off_trie;
  prefix.rise = guess.rise;
  prefix.trie_bits = guess.trie_bits;
  if (prefix.phrase != 0) AddPhraseCredit(prefix);
}

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_SCORER_H_
