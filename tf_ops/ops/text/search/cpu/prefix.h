// What the search knows of a text so far. The Scorer makes and extends these.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_PREFIX_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_PREFIX_H_

#include <array>
#include <cstdint>

#include "tf_ops/core/hash.h"
#include "tf_ops/core/utf8.h"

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

  void Spell(uint32_t code) {
    text_hash = Mix(text_hash, code);
    tail = tail << 32 | code;
  }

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
  uint64_t text_hash = 0;
  // How the text is cut into classes, if that counts for its score.
  uint64_t cuts_hash = 0;
  // The last two code points.
  uint64_t tail = 0;
  // A hash of all that decides its future and that a mere letter cannot change.
  uint64_t context = 0;
  Utf8Reader bytes;
  Spacing spacing = Spacing::kNoText;
  // Whether rise[kBreaks] has been made exact, by Scorer::Sharpen.
  bool is_sharp = false;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_PREFIX_H_
