// Turns the best path into the frames and confidences of the words.

#ifndef TF_OPS_OPS_TEXT_ALIGN_CPU_WORD_TIMES_H_
#define TF_OPS_OPS_TEXT_ALIGN_CPU_WORD_TIMES_H_

#include <cstdint>
#include <functional>

#include "tf_ops/ops/text/align/cpu/viterbi.h"

namespace seqops::text::align {

struct TimedWord {
  // Its place in the row as it was given.
  int32_t source, end_of_source;
  // Its frames are [start, end).
  int32_t start, end;
  float confidence;
};

struct Timing {
  // Whether the words that one token spells are one word.
  bool class_is_word;
  // Whether wildcards in a row share their frames. Otherwise the first has all.
  bool shares_gaps;
  // As the op's input.
  View<const int32_t> punctuation;
  // Returns a token's probability in a frame.
  std::function<float(const UsedFrame&, int32_t token)> probability;
  // Whether a frame's best class spells a letter. Only wildcards ask.
  std::function<bool(const UsedFrame&)> is_spoken;
};

// The Viterbi must have found a path.
HostVector<TimedWord> TimeWords(const Viterbi& viterbi, const Timing& timing);

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_CPU_WORD_TIMES_H_
