// Lends the text search's scorer to a search that runs outside any kernel, as a
// transducer's has to, because it calls the user's model in every round.
//
// Each of B rows has S slots for hypotheses. The op first gives each prefix the
// token that its hypothesis has just taken. It then chooses the tokens with
// which a hypothesis should go on, and says what they do to the score of its
// text.
//
// It has the tables of search::Settings, and a call's hotwords.

#ifndef TF_OPS_OPS_TEXT_EXTEND_OP_H_
#define TF_OPS_OPS_TEXT_EXTEND_OP_H_

#include <cstdint>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::extend {

// [B, S, cells]. Each slot's prefix, as the last call gave it. With no cells,
// all are empty.
inline constexpr Input kPrefixes = {"prefixes", DType::kInt32};
// [B, S]. The token that has followed it since, or a negative number.
inline constexpr Input kNewTokens = {"new_tokens", DType::kInt32};
// [B, S]. The slot whose prefix a hypothesis continues. Without it, that is its
// own.
inline constexpr Input kParents =
    Input{"parents", {"Tparents", {DType::kInt32}}}.Optional();
// [M, C]. For the hypotheses that go on now. Only differences within a row
// count, so logits will do.
inline constexpr Input kLogProbs = {"log_probs", DType::kFloat32};
// [B, S]. Each slot's row of those, or one of the two values below.
inline constexpr Input kPlaces = {"places", DType::kInt32};
inline constexpr int32_t kWaits = -1, kIsEmpty = -2;

inline constexpr Output kNextPrefixes = {"next_prefixes", DType::kInt32};
// [B, S]. Equal for hypotheses whose texts would be equal if they ended here.
inline constexpr Output kTextKeys = {"text_keys", DType::kInt64};
// [B, S, K]. The beam_width best tokens, and then the promised_width best of
// those that only an unfinished hotword recommends. Both are padded with -1.
inline constexpr Output kChoices = {"choices", DType::kInt32};
// [B, S, 1 + K, Terms]. For the prefix itself, and after each choice.
inline constexpr Output kTerms = {"terms", DType::kFloat64};

inline constexpr Attr<int64_t> kPromisedWidth = {"promised_width", 0};
// It is taken from the blank's log-probability.
inline constexpr Attr<float> kBlankPenalty = {"blank_penalty", 0};
// How far behind the likeliest class a hotword's token may be, by the rules of
// cpu/reading.h. With the default, every bonus counts in full.
inline constexpr Attr<float> kHotwordMargin = {"hotword_margin",
                                               kLargestWeight};

// What a text adds to the log-probability of its tokens, in three senses. Each
// is -kLargestWeight where it does not apply.
struct Terms {
  // Prefix::outlook without its promise.
  double sure;
  // With that, if there is one.
  double promised;
  // If the text ends here, and may.
  double ending;
};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  // Even then, the kernel has to give next_prefixes a shape.
  bool empty() const { return false; }

  int64_t choices_of_slot() const {
    return settings.beam_width + promised_width;
  }

  int64_t ParentOf(int64_t slot) const {
    return parents.present ? slot - slot % slots + parents[slot] : slot;
  }

  search::Settings settings;
  search::CallHotwords hotwords;
  int64_t batch, slots, blank, promised_width;
  float blank_penalty, hotword_margin;
  Matrix<const int32_t> prefixes;  // [B * S][cells]
  Ints parents;
  const int32_t* new_tokens;
  Matrix<const float> log_probs;
  const int32_t* places;

  int64_t* text_keys;
  int32_t* choices;
  Terms* terms;
};

}  // namespace seqops::text::extend

#endif  // TF_OPS_OPS_TEXT_EXTEND_OP_H_
