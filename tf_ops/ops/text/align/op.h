// Finds when each word of a text was said or written. Unlike ctc::align, it
// takes the best of the paths that spell the text with any pieces, and with any
// number of separators between and around its words.

#ifndef TF_OPS_OPS_TEXT_ALIGN_OP_H_
#define TF_OPS_OPS_TEXT_ALIGN_OP_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/ops/text/common/folding.h"
#include "tf_ops/ops/text/common/texts.h"

namespace seqops::text::align {

// [B] The path's log-probability.
inline constexpr Output kLogProbs = {"log_probs", DType::kFloat32};
// [B] A row without a path has no words.
inline constexpr Output kWordCounts = {"word_counts", DType::kInt64};
// [N][Word] The words of all rows, end to end, and then zeros.
inline constexpr Output kWords = {"words", DType::kInt32};
// [N] For each word, the least of its tokens' highest probabilities. It is 0
// where a word has no spelling, and -0 for the caller's wildcard.
inline constexpr Output kConfidences = {"confidences", DType::kFloat32};

// In a long row, a path is dropped once its log-probability is this far behind
// the best. The time then grows only linearly, which is safe for a text that
// was read from these very logits.
inline constexpr Attr<float> kMargin = {"margin", INFINITY};

// If above 0, a long row is aligned in linear time, by the paths that keep
// within about so many letters of where the text agrees with the best classes.
inline constexpr Attr<int64_t> kSlack = {"slack", 0};

// With the input `folding`, texts are read as cpu/written_text.h describes. The
// pieces must have been folded likewise.

// Without them, a large frame is read whole only where a token lies.
inline constexpr Attr<bool> kNeedsLogProbs = {"needs_log_probs", true};

struct Word {
  // Where it lies in the UTF-8 of all texts, end to end.
  int32_t first_byte, bytes;
  // Its frames are [start, end).
  int32_t start, end;
};

const Op& Definition();

// All of a call but its outputs.
struct Task : ctc::FrameProblem {
  Texts texts;
  bool class_is_word;
  View<const Character> folding;
  View<const int32_t> punctuation;
  double margin;
  int64_t slack;
  bool needs_log_probs;
};

struct Problem : Task {
  static Problem Read(const Call& call);
  Status CheckValues() const;

  float* log_probs;
  int64_t* word_counts;
  View<Word> words;
  View<float> confidences;
};

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_OP_H_
