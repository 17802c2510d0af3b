// Takes the search of one row through a chunk of frames. It hands out the words
// that no later frame can change, and keeps nothing itself: all that the next
// chunk needs is in a tensor.
//
// It has the inputs and attributes of search::Settings, with a batch of 1, and
// kPunctuation.

#ifndef TF_OPS_OPS_TEXT_STREAM_OP_H_
#define TF_OPS_OPS_TEXT_STREAM_OP_H_

#include <cstdint>
#include <vector>

#include "tf_ops/ops/text/common/texts.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::stream {

// [cells] A list of hotwords, which may be empty. After a chunk, more follows.
inline constexpr Input kState = {"state", DType::kInt32};
// [] Whether the text ends with this chunk. The next state is then a fresh one.
inline constexpr Input kLast = {"last", DType::kBool};

// If above 0, a word with more characters than this is handed out in parts.
inline constexpr Attr<int64_t> kLongestWord = {"longest_word", 0};
// Whether `codes` ends with one more run, of the final tokens, and `score` has
// the language model's terms as a second entry.
inline constexpr Attr<bool> kGivesDetails = {"gives_details", false};

inline constexpr Output kNextState = {"next_state", DType::kInt32};
// The code points of some strings, and where each begins and the last ends.
// They are the final text, the best text after it, and then each final word.
// Either text begins with a space if one parts it from the text before.
inline constexpr Output kCodes = {"codes", DType::kInt32};
inline constexpr Output kCodeSplits = {"code_splits", DType::kInt64};
// [words] The frames are counted from the start of the stream.
inline constexpr Output kStarts = {"starts", DType::kInt32};
inline constexpr Output kEnds = {"ends", DType::kInt32};
inline constexpr Output kConfidences = {"confidences", DType::kFloat32};
// [1] Those of all chunks add up to the whole text's.
inline constexpr Output kScore = {"score", DType::kFloat64};

// All of those, and their shapes.
std::vector<Output> ChunkOutputs();
void ProduceChunk(const Call& call, ShapeInference& shapes);

const Op& Definition();

// It covers the decoder's settings and the sizes of its tables, so that another
// decoder's state is refused.
uint64_t FingerprintOf(const Call& call);
// A state ends with this, of all its other cells.
uint64_t ChecksumOf(uint64_t fingerprint, View<const int32_t> cells);

struct Problem : ctc::FrameProblem {
  static Problem Read(const Call& call);
  Status CheckValues() const;

  search::Settings settings;
  // It has the pieces, but no texts.
  Texts texts;
  View<const int32_t> punctuation;
  int64_t longest_word;
  View<const int32_t> state;
  const uint8_t* last;
};

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_OP_H_
