// Reads the words of a decoder's language model, lexicon and hotwords, and
// refuses lists that would not do what they say.

#ifndef TF_OPS_OPS_TEXT_TABLES_WORD_LISTS_H_
#define TF_OPS_OPS_TEXT_TABLES_WORD_LISTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tf_ops/core/op.h"
#include "tf_ops/ops/text/tables/bonuses.h"
#include "tf_ops/ops/text/tables/speller.h"

namespace seqops::text::tables {

// Beside these, a call has the search's vocabulary, language model and
// has_lexicon. Texts are folded code points, since only the caller knows
// Unicode. Spaces and punctuation are both a space.

// The model's words in the order of their ids, one on each line. Only the
// punctuation at their ends is gone.
inline constexpr Input kModelWords = {"model_words", DType::kInt32};
inline constexpr Input kLexicon = {"lexicon", DType::kInt32};
// One on each line.
inline constexpr Input kHotwords = {"hotwords", DType::kInt32};
// Whether the rules of bonuses.h apply.
inline constexpr Attr<bool> kScoresHotwords = {"scores_hotwords", false};
inline constexpr Attr<bool> kScoresUnknown = {"scores_unknown", false};
// It only chooses the advice in a message.
inline constexpr Attr<bool> kIgnoreCase = {"ignore_case", false};
// A decoder that an earlier version stored has to open, so it is refused only
// for what that version refused.
inline constexpr Attr<bool> kWasStored = {"was_stored", false};

// Names those arguments. It is no op of any framework.
const Op& Definition();

struct Entry {
  Word word;
  // Its highest id in the language model, or 0, and its log10 probability.
  int32_t id;
  float log_prob;
  // The most of a hotword's worth that it stands for.
  double share = 0;
};

struct Hotword {
  // The part of the worth that the first `count` words spell.
  double ShareOf(size_t count) const;

  std::vector<Word> words;
  int32_t worth;
};

// Its words lie in the call's arrays.
struct WordLists {
  Status Read(const Call& call);

  // The words that may be spelt, or with no lexicon those that are known.
  // They are sorted.
  std::vector<Entry> entries;
  std::vector<Hotword> hotwords;
  // The words of each entry of the lexicon, if any entry has several.
  std::vector<std::vector<Word>> runs;
  // The search's input of that name, if any word has a twin.
  std::vector<int32_t> twins;
  // The most letters of a hotword that one class spells.
  size_t stride = 1;
  UnknownWordCosts costs;
};

}  // namespace seqops::text::tables

#endif  // TF_OPS_OPS_TEXT_TABLES_WORD_LISTS_H_
