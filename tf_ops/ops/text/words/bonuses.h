// The default scores of hotwords and of unknown words. docs/text.md states both
// rules.

#ifndef TF_OPS_OPS_TEXT_WORDS_BONUSES_H_
#define TF_OPS_OPS_TEXT_WORDS_BONUSES_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace seqops::text {

// Returns the logarithm of how much likelier a hotword is for being among so
// many. Spaces do not count as letters.
double HotwordBonus(std::u32string_view hotword, int64_t hotwords);

// The search's attributes of the same names.
struct UnknownWordCosts {
  float rare_log_prob = 0, free_letters = 0, letter_log_prob = 0;
};

struct KnownWord {
  double log_prob;  // log10, with no context.
  int64_t letters;
};

// Takes a model's words without its markers, of which there must be some.
UnknownWordCosts CostsFor(std::vector<KnownWord> words);

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_WORDS_BONUSES_H_
