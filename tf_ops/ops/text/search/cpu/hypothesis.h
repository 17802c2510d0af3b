// A member of the beam: a prefix, and the paths that spell it with one token
// last. Its log-probabilities count each frame's best class as 0.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_HYPOTHESIS_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_HYPOTHESIS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tf_ops/ops/text/search/cpu/scorer.h"

namespace seqops::text::search {

// log(e^a + e^b), where either may be -inf.
inline double LogAdd(double a, double b) {
  const double high = std::max(a, b), gap = std::min(a, b) - high;
  // Below that, the lower adds less than 1e-7. The test is false for NaN too,
  // which the gap is if both are -inf.
  if (!(gap > -17)) return high;
  // What is added is below 0.7, so float32 leaves an error of about 1e-7.
  const float ratio = std::exp(static_cast<float>(gap));
  return high + (gap < -9 ? ratio * (1 - ratio / 2) : std::log(1 + ratio));
}

struct Hypothesis {
  static constexpr int32_t kNoToken = -1, kEveryToken = -2;

  static uint64_t KeyOf(const Prefix& prefix, int32_t token) {
    return Mix(prefix.Identity(), token);
  }

  double score() const { return total + prefix.outlook; }
  // A hypothesis stays by its score, but pushes others out only by this one.
  double sure_score() const { return score() - prefix.promise; }

  Prefix prefix;
  uint64_t key;
  // Equal for rivals, which any further frames would change alike.
  uint64_t future;
  // The paths that are now in a blank, those still in the token, and both.
  // While a frame is being added, `total` is only the larger of the two.
  double in_blank, in_token, total;
  // `in_blank` and `total` before that frame.
  double was_in_blank, was_total;
  int32_t token;
  // Its last token in the Beam's tree. A new hypothesis has its parent's until
  // it has survived its first frame.
  int32_t link;
  // Whether it stays in the beam whatever its score.
  bool is_kept;
  // A leader is extended whatever the scores: by kEveryToken, or by one. Other
  // hypotheses have kNoToken.
  int32_t leads_with;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_HYPOTHESIS_H_
