// Spells texts with the vocabulary. At each place it takes the longest piece
// after which the rest can still be spelt.

#ifndef TF_OPS_OPS_TEXT_ENCODE_OP_H_
#define TF_OPS_OPS_TEXT_ENCODE_OP_H_

#include <cstdint>

#include "tf_ops/ops/text/common/texts.h"

namespace seqops::text::encode {

// [N + B], or with marks_ends [N + 2B]: the tokens of all texts, end to end,
// and then -1.
inline constexpr Output kTokens = {"tokens", DType::kInt32};
// [B]
inline constexpr Output kLengths = {"lengths", DType::kInt32};
// Whether pieces mark the start of a word, so that the first word should too.
inline constexpr Attr<bool> kMarksWords = {"marks_words", false};
// Whether they mark its end, so that a text should end with a space.
inline constexpr Attr<bool> kMarksEnds = {"marks_ends", false};
// Whether to leave out the fewest letters that let a text be spelt, in place of
// refusing it.
inline constexpr Attr<bool> kMaySkip = {"may_skip", false};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return texts.CheckValues(); }
  bool empty() const { return texts.batch() == 0; }

  Texts texts;
  bool marks_words, marks_ends, may_skip;
  View<int32_t> tokens;
  int32_t* lengths;
};

}  // namespace seqops::text::encode

#endif  // TF_OPS_OPS_TEXT_ENCODE_OP_H_
