// Reads the words of a decoder's language model and lexicon, and
// refuses lists that would not do what they say.

#ifndef TF_OPS_OPS_TEXT_TABLES_WORD_LISTS_H_
#define TF_OPS_OPS_TEXT_TABLES_WORD_LISTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tf_ops/core/op.h"
#include "tf_ops/ops/text/words/bonuses.h"
#include "tf_ops/ops/text/words/speller.h"

namespace seqops::text::tables {

// Beside these, a call has the search's vocabulary, language model and
// has_lexicon, and what ../words/hotwords.h names. Texts are folded code
// points, since only the caller knows Unicode. All that ends a word is a space.

// The model's words in the order of their ids, one on each line. What ends a
// word is gone only from their ends.
inline constexpr Input kModelWords = {"model_words", DType::kInt32};
inline constexpr Input kLexicon = {"lexicon", DType::kInt32};
// Whether the rule of bonuses.h applies.
inline constexpr Attr<bool> kScoresUnknown = {"scores_unknown", false};
// Whether a hotword that the vocabulary cannot spell is left out, and is no
// error. A stored decoder may have one, and still has to open.
inline constexpr Attr<bool> kSkipsUnspellable = {"skips_unspellable", false};

// Names those arguments. It is no op of any framework.
const Op& Definition();

struct Entry {
  Word word;
  // Its highest id in the language model, or 0, and its log10 probability.
  int32_t id;
  float log_prob;
};

// Its words lie in the call's arrays.
struct WordLists {
  Status Read(const Call& call);

  Parts parts;
  // The words of the model and of the lexicon that can be spelt, sorted.
  std::vector<Entry> known, lexicon;
  // The words of each entry of the lexicon.
  std::vector<std::vector<Word>> runs;
  // The search's input of that name, if any word has a twin.
  HostVector<int32_t> twins;
  UnknownWordCosts costs;
};

}  // namespace seqops::text::tables

#endif  // TF_OPS_OPS_TEXT_TABLES_WORD_LISTS_H_
