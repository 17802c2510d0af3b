// Turns rows of tokens into texts and their words. The ops that find tokens
// themselves spell them with this one's code.
//
// Strings come out as code points with offsets, which is the form from which
// both Python and TensorFlow make theirs in one call.

#ifndef TF_OPS_OPS_TEXT_SPELL_OP_H_
#define TF_OPS_OPS_TEXT_SPELL_OP_H_

#include <cstdint>
#include <vector>

#include "tf_ops/ops/text/common/texts.h"

namespace seqops::text::spell {

// [B, L] Negative ones are padding.
inline constexpr Input kTokens = {"tokens", {"Ttokens", kIntTypes}};
// [B, L] each, all or none: the frames [start, end) of each token, and its
// probability. A word's frames are those of its tokens, and its confidence is
// their least probability. Without these, all three are 0.
inline constexpr Input kTokenStarts =
    Input{"token_starts", {"Ttoken_starts", {DType::kInt32}}}.Optional();
inline constexpr Input kTokenEnds =
    Input{"token_ends", {"Ttoken_ends", {DType::kInt32}}}.Optional();
inline constexpr Input kTokenProbabilities = Input{
    "token_probabilities",
    {"Ttoken_probabilities", {DType::kFloat32}}}.Optional();

// If false, every text has no words.
inline constexpr Attr<bool> kFindsWords = {"finds_words", true};

// Text i is text_codes[text_offsets[i] : text_offsets[i + 1]].
inline constexpr Output kTextCodes = {"text_codes", DType::kInt32};
inline constexpr Output kTextOffsets = {"text_offsets", DType::kInt64};
// Likewise for the words of all texts.
inline constexpr Output kWordCodes = {"word_codes", DType::kInt32};
inline constexpr Output kWordOffsets = {"word_offsets", DType::kInt64};
// [texts + 1] Text i has the words from first_words[i] up to the next text's.
inline constexpr Output kFirstWords = {"first_words", DType::kInt64};
// [words] each.
inline constexpr Output kStarts = {"starts", DType::kInt32};
inline constexpr Output kEnds = {"ends", DType::kInt32};
inline constexpr Output kConfidences = {"confidences", DType::kFloat32};

// All of those, and their shapes for so many texts, which may be kUnknown.
std::vector<Output> TranscriptOutputs();
void ProduceTranscripts(int64_t texts, ShapeInference& shapes);

const Op& Definition();

// How a text is cut into words, and which of their letters take time.
struct Wording {
  Vocabulary vocabulary;
  bool class_is_word;
  View<const int32_t> punctuation;
};

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  // Even no rows have offsets.
  bool empty() const { return false; }

  const Call* call;
  int64_t batch, width;
  Ints tokens;
  const int32_t *starts, *ends;
  const float* probabilities;
  bool has_times;
  Wording wording;
  bool finds_words;
};

}  // namespace seqops::text::spell

#endif  // TF_OPS_OPS_TEXT_SPELL_OP_H_
