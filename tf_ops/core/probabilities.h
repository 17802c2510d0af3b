// Tells probabilities from logits. An op that normalises its input would apply
// a second softmax to them, which makes every frame nearly uniform.
//
// A call holds probabilities if each used frame is a distribution, and not all
// are one-hot. Real logits give themselves away within their first few values,
// so the look costs them nothing. Python's _arguments/probabilities.py has the
// same rule in stock ops.

#ifndef TF_OPS_CORE_PROBABILITIES_H_
#define TF_OPS_CORE_PROBABILITIES_H_

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "tf_ops/core/dtype.h"
#include "tf_ops/core/limits.h"
#include "tf_ops/core/op.h"

namespace seqops {

// With this, probabilities are a bad value in every row.
inline constexpr Attr<bool> kRefuseProbabilities = {"refuse_probabilities",
                                                    false};

// What some of a frame's values show.
struct FrameLook {
  // Returns whether the frame can still be a distribution.
  SEQOPS_HOST_DEVICE bool Add(float value) {
    sum += value;
    // Denormals count as 0.
    positives += value >= FLT_MIN;
    return value > -FLT_MIN && sum <= 1 + kDistributionSlack;
  }
  SEQOPS_HOST_DEVICE bool SumsToOne() const {
    return fabs(sum - 1) <= kDistributionSlack;
  }

  double sum = 0;
  int positives = 0;
};

// `Scores` has the fields `dtype`, `frames` and `classes`, and `At<T>(i)`,
// which gives null for a frame that is not used.
template <typename Scores>
bool AreProbabilities(const Scores& scores) {
  return scores.classes > 0 && VisitFloatType(scores.dtype, [&](auto type) {
           bool is_spread = false;
           for (int64_t i = 0; i < scores.frames; ++i) {
             const auto* frame = scores.template At<decltype(type)>(i);
             if (frame == nullptr) continue;
             FrameLook look;
             for (int64_t c = 0; c < scores.classes; ++c) {
               if (!look.Add(ToFloat(frame[c]))) return false;
             }
             if (!look.SumsToOne()) return false;
             is_spread |= look.positives > 1;
           }
           return is_spread;
         });
}

template <typename Scores>
Status RefuseProbabilities(const Scores& scores) {
  if (!AreProbabilities(scores)) return {};
  return Status::Invalid(
      "These logits are probabilities, as a softmax gives them, and a second "
      "softmax would make the results wrong. Remove the model's last softmax, "
      "or pass from_logits=False. If they are logits, pass from_logits=True.");
}

}  // namespace seqops

#endif  // TF_OPS_CORE_PROBABILITIES_H_
