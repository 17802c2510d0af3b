// One step of a beam search. It normalises each live beam's logits, applies the
// bans, and fills the row's slots with the best continuations.
//
// A row has W slots for its beams. With keep_finished, W more follow: the pool
// of ended beams. S is the number of both. Beams and pool are each best first.
//
// Only probabilities are an error here. A row gets the status kMarked
// throughout if it had that status, if logits that it needs hold NaN or +inf,
// if the penalty is not finite, or if an end token or its prompt's token is
// outside the vocabulary.

#ifndef TF_OPS_OPS_BEAM_STEP_OP_H_
#define TF_OPS_OPS_BEAM_STEP_OP_H_

#include <algorithm>
#include <cstdint>

#include "tf_ops/core/array.h"
#include "tf_ops/core/limits.h"
#include "tf_ops/core/op.h"
#include "tf_ops/core/probabilities.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops::beam_step {

// What a slot holds. Python's are in tf_seqops/_beams/slots.py.
enum SlotStatus : int64_t {
  kRefused = -2,
  kMarked = -1,
  kMissing = 0,
  kEnded = 1,
  kLive = 2
};

// [B, W, V]
inline constexpr Input kLogits = {"logits", {"T", kFloatTypes}};
// These three are [B, S]. The integers are int64, since TensorFlow would move
// int32 between a GPU and the host in every round of the loop.
inline constexpr Input kStatus = {"status", DType::kInt64};
inline constexpr Input kLengths = {"lengths", DType::kInt64};
inline constexpr Input kLogProbs = {"log_probs", DType::kFloat32};
// [E]. The first one, or else 0, is the token of a slot that has no new one.
inline constexpr Input kEndTokens = {"end_tokens", DType::kInt64};
// [B, P], padded with -1.
inline constexpr Input kPrompt =
    Input{"prompt", {"Tprompt", kIntTypes}}.Optional().PaddedWith(-1);
// [B, W, L]: each beam's tokens so far. Without them, no repeat is banned.
inline constexpr Input kSequences =
    Input{"sequences", {"Tsequences", kIntTypes}}.Optional();
// Scalars.
inline constexpr Input kMinLength = {"min_length", DType::kInt64};
inline constexpr Input kMaxLength = {"max_length", DType::kInt64};
inline constexpr Input kLengthPenalty = {"length_penalty", DType::kFloat32};

// All are [B, S]. A parent is the slot that a beam came from.
inline constexpr Output kTokens = {"tokens", DType::kInt64};
inline constexpr Output kParents = {"parents", DType::kInt64};
inline constexpr Output kNextStatus = {"next_status", DType::kInt64};
inline constexpr Output kNextLengths = {"next_lengths", DType::kInt64};
inline constexpr Output kNextLogProbs = {"next_log_probs", DType::kFloat32};

inline constexpr Attr<bool> kKeepFinished = {"keep_finished", false};
inline constexpr Attr<int64_t> kNgramSize = {"no_repeat_ngram_size", 0};
// Whether the penalty's base is the number of tokens after the prompt.
// Otherwise it is (5 + length) / 6.
inline constexpr Attr<bool> kPenalizeGenerated = {"penalize_generated", false};
// With this, a GPU does not wait to learn whether the logits are probabilities.
// If they are, every slot gets the status kRefused, and BeamResults raises the
// error after the loop. The CPU raises it at once either way.
inline constexpr Attr<bool> kDeferRefusal = {"defer_refusal", false};

// W, for the ops of a search that get no logits.
inline constexpr Attr<int64_t> kBeamWidth = {"beam_width", 1};

inline constexpr Axis kSlotAxis = Axis::NeverPadded(2, "slots");

const Op& Definition();

// One beam's tokens so far.
struct Sequence {
  SEQOPS_HOST_DEVICE int64_t operator[](int64_t i) const {
    return all[first + i];
  }
  // Whether token i would complete the same n-gram again if it came next.
  SEQOPS_HOST_DEVICE bool WouldRepeat(int64_t i) const {
    if (i < ngram_size - 1) return false;
    for (int64_t back = 1; back < ngram_size; ++back) {
      if ((*this)[i - back] != (*this)[size - back]) return false;
    }
    return true;
  }

  Ints all;
  int64_t first, size, ngram_size;
};

// The slots of all rows, and what ranks them.
struct Slots {
  static Slots Read(const Call& call, int64_t width);

  SEQOPS_HOST_DEVICE int64_t Slot(int64_t row, int64_t slot) const {
    return row * slots + slot;
  }
  SEQOPS_HOST_DEVICE int64_t Length(int64_t row, int64_t slot) const {
    return std::clamp(lengths[Slot(row, slot)], int64_t{0},
                      int64_t{kLargestIndex});
  }
  // What the length penalty is the exponent of.
  SEQOPS_HOST_DEVICE float PenaltyBase(int64_t row, int64_t length) const {
    if (!penalize_generated) return (5.0f + length) / 6;
    // Padding comes last, so a binary search finds the prompt's length.
    int64_t given = 0;
    for (int64_t end = prompt_size; given < end;) {
      const int64_t middle = (given + end) / 2;
      if (prompt[row * prompt_size + middle] < 0) {
        end = middle;
      } else {
        given = middle + 1;
      }
    }
    return length > given ? length - given : 1;
  }

  bool penalize_generated;
  Extent rows;
  int64_t batch, width, slots;
  int64_t end_count, prompt_size;

  const int64_t *status, *lengths;
  const float* log_probs;
  const int64_t* end_tokens;
  Ints prompt;
  const float* length_penalty;
};

// Checks the shapes of the inputs that Slots reads.
Status ExpectSlots(ShapeInference& shapes);
// Checks kBeamWidth, and that S is W or 2W.
Status ExpectBeamWidth(const Call& call, const ShapeInference& shapes);

struct Problem : Slots {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return batch == 0 || width == 0; }

  // How many of one beam's continuations can matter. A beam's continuations
  // all have the same length, so they rank as their logits do.
  SEQOPS_HOST_DEVICE int64_t MostContinuations() const {
    const int64_t wanted = keep_finished ? width + end_count : width;
    return std::max<int64_t>(std::min(wanted, vocabulary), 1);
  }

  // The token that the prompt gives a live beam next, or a negative number.
  SEQOPS_HOST_DEVICE int64_t PromptToken(int64_t row, int64_t beam) const {
    const int64_t length = Length(row, beam);
    return length < prompt_size ? prompt[row * prompt_size + length] : -1;
  }
  // Whether a beam's logits decide how it goes on.
  SEQOPS_HOST_DEVICE bool IsFree(int64_t row, int64_t beam) const {
    return status[Slot(row, beam)] == kLive && PromptToken(row, beam) < 0;
  }
  SEQOPS_HOST_DEVICE bool MayEnd(int64_t row, int64_t beam) const {
    return Length(row, beam) + 1 >= *min_length;
  }
  SEQOPS_HOST_DEVICE bool IsEnd(int64_t token) const {
    for (int64_t i = 0; i < end_count; ++i) {
      if (end_tokens[i] == token) return true;
    }
    return false;
  }
  SEQOPS_HOST_DEVICE Sequence SequenceOf(int64_t row, int64_t beam) const {
    return {sequences, (row * width + beam) * sequence_size,
            ngram_size > 0 ? std::min(Length(row, beam), sequence_size) : 0,
            ngram_size};
  }
  template <typename T>
  SEQOPS_HOST_DEVICE const T* LogitsOf(int64_t row, int64_t beam) const {
    return static_cast<const T*>(logits) + (row * width + beam) * vocabulary;
  }

  bool keep_finished, refuse_probabilities, defer_refusal;
  int64_t ngram_size, vocabulary, sequence_size;

  DType dtype;
  const void* logits;
  Ints sequences;
  const int64_t *min_length, *max_length;

  int64_t *tokens, *parents, *next_status, *next_lengths;
  float* next_log_probs;
};

// The logits that decide a step, as core/probabilities.h reads them.
struct FreeBeams {
  explicit FreeBeams(const Problem& problem)
      : dtype(problem.dtype),
        frames(problem.batch * problem.width),
        classes(problem.vocabulary),
        problem(problem) {}

  template <typename T>
  SEQOPS_HOST_DEVICE const T* At(int64_t i) const {
    const int64_t row = i / problem.width, beam = i % problem.width;
    return row < problem.rows.in_use() && problem.IsFree(row, beam)
               ? problem.LogitsOf<T>(row, beam)
               : nullptr;
  }

  static constexpr int64_t durations = 0;
  DType dtype;
  int64_t frames, classes;
  Problem problem;
};

}  // namespace seqops::beam_step

#endif  // TF_OPS_OPS_BEAM_STEP_OP_H_
