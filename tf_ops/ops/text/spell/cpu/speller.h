// Spells one row of tokens.

#ifndef TF_OPS_OPS_TEXT_SPELL_CPU_SPELLER_H_
#define TF_OPS_OPS_TEXT_SPELL_CPU_SPELLER_H_

#include <cstdint>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/common/texts.h"

namespace seqops::text::spell {

using Codes = HostVector<int32_t>;

// Returns what the tokens from `first` on add to the text of those before. A
// character that is not yet whole counts only if the text ends.
Codes TextOf(const Vocabulary& vocabulary, View<const int32_t> tokens,
             int64_t first = 0, bool ends = true);

// The letters of tokens, as a row in which words can be found and aligned.
class SpeltRow {
 public:
  // With `class_is_word`, a space follows each token.
  SpeltRow(const Texts& pieces, View<const int32_t> tokens, bool class_is_word);
  SpeltRow(const SpeltRow&) = delete;

  // It has this one row.
  const Texts& texts() const { return texts_; }
  // The number of letters before a token, or before the end.
  int32_t StartOf(int64_t token) const { return starts_[token]; }
  // Adds the code points of the letters [begin, end).
  void AddWord(int32_t begin, int32_t end, Codes& codes) const;

 private:
  HostVector<int32_t> letters_, starts_ = {0};
  int64_t size_;
  Texts texts_;
};

}  // namespace seqops::text::spell

#endif  // TF_OPS_OPS_TEXT_SPELL_CPU_SPELLER_H_
