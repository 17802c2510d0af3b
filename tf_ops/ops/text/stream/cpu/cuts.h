// Where a row of tokens can be cut between words.

#ifndef TF_OPS_OPS_TEXT_STREAM_CPU_CUTS_H_
#define TF_OPS_OPS_TEXT_STREAM_CPU_CUTS_H_

#include <cstdint>

#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::stream {

// Its places are numbers of tokens. In a word that is longer than
// `longest_word`, the rest of the tokens each count as a word.
struct Cut {
  // The words up to here are whole, whatever follows.
  int32_t end = 0;
  // Where the last of them begins, and whether that is in such a long word.
  int32_t last_word = 0;
  bool is_in_a_long_word = false;
};

// Returns the last cut that has a word more than `done`, or else that one. The
// tokens begin with the last word of `done`.
Cut LastCut(const spell::Wording& wording, int64_t longest_word,
            View<const int32_t> tokens, Cut done);

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_CPU_CUTS_H_
