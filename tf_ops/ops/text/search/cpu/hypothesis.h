// A member of the beam: a prefix, and the paths that spell it with one token
// last. Its log-probabilities count each frame's best class as 0.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_HYPOTHESIS_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_HYPOTHESIS_H_

#include <cstdint>

#include "tf_ops/ops/text/search/cpu/log_add.h"
#include "tf_ops/ops/text/search/cpu/prefix.h"

namespace seqops::text::search {

struct Hypothesis {
  static constexpr int32_t kNoToken = -1, kEveryToken = -2;

  static uint64_t KeyOf(const Prefix& prefix, int32_t token) {
    return Mix(prefix.Identity(), token);
  }

  double score() const { return total + prefix.outlook; }
  // A hypothesis stays by its score, but pushes others out only by this one.
  double sure_score() const { return score() - prefix.promise; }
  // The most that it brings to an extension in the frame at hand.
  double Reach(TokenKind kind) const {
    return was_total + prefix.outlook + prefix.rise[kind];
  }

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
  // The Pruner's verdict.
  bool survives;
  // A leader is extended whatever the scores: by kEveryToken, or by one. Other
  // hypotheses have kNoToken.
  int32_t leads_with;
  // Its scores lie next to those above, since each frame reads them all.
  Prefix prefix;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_HYPOTHESIS_H_
