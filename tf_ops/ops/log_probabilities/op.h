// Turns frames of probabilities into logits, and refuses a negative value.
//
// A probability of 0 gives kRuledOut, unless its whole frame is 0: a softmax
// would make that frame uniform, so it gets -inf. An unused frame gets zeros.

#ifndef TF_OPS_OPS_LOG_PROBABILITIES_OP_H_
#define TF_OPS_OPS_LOG_PROBABILITIES_OP_H_

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/op.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::log_probabilities {

// A finite logit that acts as -inf: a label that needs its class has an
// infinite loss.
inline constexpr float kRuledOut = -10 * kLargestLoss;

// [cells, C], [B, T, C] or [B, T, U, C].
inline constexpr Input kProbabilities = {"probabilities", {"T", kFloatTypes}};
// Their shape without C.
inline constexpr Input kUsed = Input{"used", DType::kBool}.PaddedWith(0);

inline constexpr Output kLogits = {"logits", DType::kFloat32};

// These choose the words of the error: whether the axis before C counts a
// label's positions, and whether C counts a transducer's durations.
inline constexpr Attr<bool> kOfPositions = {"of_positions", false};
inline constexpr Attr<bool> kOfDurations = {"of_durations", false};

const Op& Definition();

// Denormals count as 0 on every device.
SEQOPS_HOST_DEVICE inline bool IsZero(float p) { return fabsf(p) < FLT_MIN; }
SEQOPS_HOST_DEVICE inline bool IsNegative(float p) { return p <= -FLT_MIN; }

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return frames == 0 || classes == 0; }

  SEQOPS_HOST_DEVICE float operator[](int64_t i) const {
    return dtype == DType::kFloat32 ? static_cast<const float*>(values)[i]
           : dtype == DType::kFloat16
               ? ToFloat(static_cast<const Float16*>(values)[i])
               : ToFloat(static_cast<const BFloat16*>(values)[i]);
  }
  SEQOPS_HOST_DEVICE bool IsBad(int64_t i) const {
    return IsNegative((*this)[i]) && used[i / classes];
  }

  int64_t items() const { return frames; }
  int64_t item_size() const { return classes; }
  template <typename Team>
  SEQOPS_DEVICE void Compute(int64_t frame) const {
    const int64_t first = frame * classes;
    if (!used[frame]) {
      itemwise::Share<Team>(classes, [&](int64_t c) { logits[first + c] = 0; });
      return;
    }
    const bool has_any = itemwise::AnyOf<Team>(
        classes, [&](int64_t c) { return !IsZero((*this)[first + c]); });
    const float of_zero = has_any ? kRuledOut : -INFINITY;
    itemwise::Share<Team>(classes, [&](int64_t c) {
      const float p = (*this)[first + c];
      logits[first + c] = IsZero(p) ? of_zero : logf(p);
    });
  }

  const Call* call;  // For the words of an error.
  int64_t frames, classes;
  DType dtype;
  const void* values;
  const uint8_t* used;
  float* logits;
};

}  // namespace seqops::log_probabilities

#endif  // TF_OPS_OPS_LOG_PROBABILITIES_OP_H_
