// Tells probabilities from logits. An op that normalises its input would apply
// a second softmax to them, which makes every frame nearly uniform.
//
// A call holds probabilities if each used frame is a distribution, and not all
// are one-hot. Frames of zeros, which may be padding, and frames that NaN has
// spoilt count neither way. Real logits soon have a negative value or too large
// a sum, so the look reads only their first few values. Python's
// _arguments/probabilities.py has the same rule in stock ops.

#ifndef TF_OPS_CORE_PROBABILITIES_H_
#define TF_OPS_CORE_PROBABILITIES_H_

#include <algorithm>
#include <cfloat>
#include <cstdint>

#include "tf_ops/core/dtype.h"
#include "tf_ops/core/limits.h"
#include "tf_ops/core/op.h"

namespace seqops {

// With this, probabilities are a bad value in every row.
inline constexpr Attr<bool> kRefuseProbabilities = {"refuse_probabilities",
                                                    false};

// What a frame shows. Several frames show the greatest of what each does.
enum class Evidence { kNothing, kProbabilities, kLogits };

// Collects some of a frame's values.
struct FrameLook {
  // Returns whether the frame can still be a distribution.
  SEQOPS_HOST_DEVICE bool Add(float value) {
    if (value != value) {
      has_nan = true;
      return true;
    }
    sum += value;
    // Denormals count as 0.
    positives += value >= FLT_MIN;
    return value > -FLT_MIN && sum <= 1 + kDistributionSlack;
  }

  // For a whole frame, of which Add has accepted every value.
  SEQOPS_HOST_DEVICE Evidence Shows() const {
    if (sum > 1 + kDistributionSlack) return Evidence::kLogits;
    if (has_nan || positives == 0) return Evidence::kNothing;
    if (sum < 1 - kDistributionSlack) return Evidence::kLogits;
    return positives > 1 ? Evidence::kProbabilities : Evidence::kNothing;
  }

  double sum = 0;
  int positives = 0;
  bool has_nan = false;
};

// The values [begin, end) of each frame, which one softmax may have given.
struct Head {
  int64_t begin, end;
};

// A transducer's durations follow its classes, and a softmax may cover the
// classes, the durations, or both together. Other frames have one head.
template <typename Scores>
SEQOPS_HOST_DEVICE int CountHeads(const Scores& scores) {
  return scores.classes == 0 ? 0 : scores.durations == 0 ? 1 : 3;
}
template <typename Scores>
SEQOPS_HOST_DEVICE Head HeadOf(const Scores& scores, int number) {
  return {number == 1 ? scores.classes : 0,
          scores.classes + (number == 0 ? 0 : scores.durations)};
}

// `Scores` has the fields `dtype`, `frames`, `classes` and `durations`, and
// `At<T>(i)`, which gives null for a frame that is not used.
template <typename T, typename Scores>
bool AreProbabilities(const Scores& scores, Head head) {
  Evidence seen = Evidence::kNothing;
  for (int64_t i = 0; i < scores.frames && seen != Evidence::kLogits; ++i) {
    const T* frame = scores.template At<T>(i);
    if (frame == nullptr) continue;
    FrameLook look;
    for (int64_t c = head.begin; c < head.end; ++c) {
      if (!look.Add(ToFloat(frame[c]))) return false;
    }
    seen = std::max(seen, look.Shows());
  }
  return seen == Evidence::kProbabilities;
}

template <typename Scores>
bool AreProbabilities(const Scores& scores) {
  return VisitFloatType(scores.dtype, [&](auto type) {
    for (int h = 0; h < CountHeads(scores); ++h) {
      if (AreProbabilities<decltype(type)>(scores, HeadOf(scores, h)))
        return true;
    }
    return false;
  });
}

inline Status ProbabilitiesError() {
  return Status::Invalid(
      "These logits are probabilities, as a softmax gives them, and a second "
      "softmax would make the results wrong. Remove the model's last softmax, "
      "or pass from_logits=False. If they are logits, pass from_logits=True.");
}

template <typename Scores>
Status RefuseProbabilities(const Scores& scores) {
  return AreProbabilities(scores) ? ProbabilitiesError() : Status();
}

}  // namespace seqops

#endif  // TF_OPS_CORE_PROBABILITIES_H_
