// Turns the logits of N cells into their scores: see ../common/cells.h. A score
// is kImpossibleScore in place of -inf, and NaN if a logit is NaN or +inf.
//
// The scores are float64, because a path adds up thousands of them, and the
// gradient depends on the differences between such sums.
//
// Where a GPU cannot refuse probabilities, all scores are +inf, which none is
// otherwise.

#ifndef TF_OPS_OPS_TRANSDUCER_SCORES_OP_H_
#define TF_OPS_OPS_TRANSDUCER_SCORES_OP_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/ops/transducer/common/cells.h"

namespace seqops::transducer::scores {

// Here logits is [N, C + D], and targets is [N].

// [N, K]
inline constexpr Output kScores = {"scores", DType::kFloat64};

inline constexpr Attr<int64_t> kDurationCount = {"duration_count", 0};
// For the steps that may not wait to refuse probabilities. With this, they give
// them a score of +inf, which ../lattice can then refuse.
inline constexpr Attr<bool> kMarkProbabilities = {"mark_probabilities", false};

const Op& Definition();

// Checks duration_count, and that the logits have room for that many.
Status ExpectDurationCount(const Call& call, const ShapeInference& shapes);

// The grid [N, 1, 1].
inline Grid OneCellInEachRow(Extent cells) {
  constexpr Extent kOne = {1, nullptr};
  return {cells.bound, kOne, kOne, {}, {}, cells};
}

// It describes any grid of cells. The op's own is [N, 1, 1].
struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const {
    SEQOPS_RETURN_IF_ERROR(logits.CheckTargets(targets, grid.batch, 1));
    return CheckLogits();
  }
  Status CheckLogits() const {
    return refuse_probabilities ? RefuseProbabilities(used_cells()) : Status();
  }
  bool empty() const { return grid.cells() == 0; }
  UsedCells used_cells() const { return {logits, grid}; }

  // Whether a row's softmaxes need more than float32. Their errors add up along
  // a path, so in a longer row they would take the gradient's past 1e-6.
  SEQOPS_HOST_DEVICE bool NeedsPreciseSums(int64_t row) const {
    constexpr int64_t kLongestPathInFloats = 600;
    return grid.FramesOf(row) + grid.LabelsOf(row) > kLongestPathInFloats;
  }

  // The logarithm of exp(logit - max) / exp(log_sum), for a Softmax's maximum.
  static SEQOPS_HOST_DEVICE double Score(double logit, double max,
                                         double log_sum) {
    const double score = (logit - max) - log_sum;
    if (score > kImpossibleScore) return score;
    return max == max ? kImpossibleScore : NAN;
  }

  template <typename T>
  SEQOPS_HOST_DEVICE void ScoreDurations(const T* cell, double* to) const {
    const Softmax softmax = logits.OfDurations(cell);
    const double log_sum = log(softmax.sum);
    for (int64_t j = 0; j < logits.durations; ++j) {
      to[kFirstDuration + j] =
          Score(ToFloat(cell[logits.classes + j]), softmax.max, log_sum);
    }
  }

  Logits logits;
  Grid grid;
  const int32_t* targets;  // [B, V]
  bool refuse_probabilities;

  double* scores;  // [B, T, V, K]. Only the cells in use are written.
};

}  // namespace seqops::transducer::scores

#endif  // TF_OPS_OPS_TRANSDUCER_SCORES_OP_H_
