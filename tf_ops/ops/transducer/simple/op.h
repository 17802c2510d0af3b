// The scores of a joiner that only adds, encoder_logits[t] +
// predictor_logits[u], without ever forming that sum (Kuang et al., 2022). The
// softmax sums of all cells are one matrix product of the two sides'
// exponentials, which the caller takes in float64:
//
//   forward    SimpleSides, a product, SimpleScores, ../lattice
//   backward   two products, SimpleGrad
//
// A product cannot serve a cell whose sides disagree by hundreds, or have no
// softmax. The last two ops sum such a cell themselves, as they do all
// durations. They refuse no value. W is C + D.

#ifndef TF_OPS_OPS_TRANSDUCER_SIMPLE_OP_H_
#define TF_OPS_OPS_TRANSDUCER_SIMPLE_OP_H_

#include <cstdint>

#include "tf_ops/ops/transducer/grid/op.h"

namespace seqops::transducer::simple {

// [B, T, W] and [B, V, W]
inline constexpr Input kEncoderLogits = {"encoder_logits", kLogitType};
inline constexpr Input kPredictorLogits = {"predictor_logits", kLogitType};

// The weight of the predictor's own log-probabilities in the scores.
inline constexpr Attr<float> kPredictorScale = {"predictor_scale", 0};

// A log-probability is logit - max - log_sum. The maximum is as in a Softmax.
struct Normalizer {
  double max, log_sum;
};
// Those of a step, which is a frame or a position, by itself. In probabilities
// that are to be marked, the maximum of the classes is +inf.
struct Normalizers {
  Normalizer classes, durations;
};

// Does what ../grid does, and prepares each side for the product.
namespace sides {

// [B, T, W] and [B, V, W]. exp(logit - max) for the classes of each step that
// is in use and has a softmax, and otherwise 0.
inline constexpr Output kEncoderExps = {"encoder_exps", DType::kFloat64};
inline constexpr Output kPredictorExps = {"predictor_exps", DType::kFloat64};
// [B, T, 4] and [B, V, 4]
inline constexpr Output kEncoderNormalizers = {"encoder_normalizers",
                                               DType::kFloat64};
inline constexpr Output kPredictorNormalizers = {"predictor_normalizers",
                                                 DType::kFloat64};

const Op& Definition();

struct Side {
  UsedCells used_steps() const { return {logits, steps}; }
  SEQOPS_HOST_DEVICE bool Uses(int64_t step) const {
    const Place place = steps.PlaceOf(step);
    return steps.Uses(place.row, place.t, place.u);
  }

  // For a step in use, given its classes' softmax. What it leaves is 0.
  template <typename T>
  SEQOPS_HOST_DEVICE void Normalize(int64_t step, Softmax classes,
                                    bool are_probabilities) const {
    normalizers[step].classes = {are_probabilities ? INFINITY : classes.max,
                                 log(classes.sum)};
    if (logits.durations == 0) return;
    const Softmax durations = logits.OfDurations(logits.Cell<T>(step));
    normalizers[step].durations = {durations.max, log(durations.sum)};
  }

  Logits logits;
  Grid steps;  // [B, T, 1] or [B, 1, V]
  double* exps;
  Normalizers* normalizers;
};

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return rows.CheckValues(); }
  bool empty() const { return rows.empty(); }

  grid::Problem rows;
  // Their steps read the outputs of `rows`.
  Side encoder, predictor;
  bool mark_probabilities;
};

}  // namespace sides

// What the other two ops share. They also take both logits, the targets, and
// the grid's frames and sizes as their lengths.
inline constexpr Input kEncoderNormalizers = {"encoder_normalizers",
                                              DType::kFloat64};
inline constexpr Input kPredictorNormalizers = {"predictor_normalizers",
                                                DType::kFloat64};
// Only the gradient reads these. The scores take them so that it is a function
// of their inputs and outputs.
inline constexpr Input kEncoderExps = {"encoder_exps", DType::kFloat64};
inline constexpr Input kPredictorExps = {"predictor_exps", DType::kFloat64};

struct Sum {
  // The class of a position's label, or -1.
  SEQOPS_HOST_DEVICE int64_t TargetOf(int64_t position) const {
    return LengthFits(targets[position], encoder.classes - 1)
               ? targets[position]
               : -1;
  }
  SEQOPS_HOST_DEVICE Head classes() const { return {0, encoder.classes}; }
  SEQOPS_HOST_DEVICE Head durations() const {
    return {encoder.classes, encoder.width()};
  }

  Grid grid;
  Logits encoder, predictor;
  const int64_t* targets;
  const Normalizers* of_positions;
  double scale;
};

namespace score {

// [B, T, V]. The product of the two sides' exponentials.
inline constexpr Input kSums = {"sums", DType::kFloat64};

// [B, T, V, K]
inline constexpr Output kScores = {"scores", DType::kFloat64};
// [B, T, V]. 1 / sums in the cells that the product has served, and otherwise
// 0.
inline constexpr Output kInverseSums = {"inverse_sums", DType::kFloat64};

const Op& Definition();

struct Problem : Sum {
  static Problem Read(const Call& call);
  Status CheckValues() const { return {}; }
  bool empty() const { return grid.cells() == 0; }

  const Normalizers* of_frames;
  const double* sums;
  double *scores, *inverse_sums;
};

}  // namespace score

// A cell's weight is inverse_sums times the gradients of its first two scores.
namespace grad {

// [B, T, V, K]
inline constexpr Input kGradScores = {"grad_scores", DType::kFloat64};
inline constexpr Input kInverseSums = {"inverse_sums", DType::kFloat64};
// [B, T, W] and [B, V, W]. The weights times the other side's exponentials.
inline constexpr Input kEncoderProducts = {"encoder_products", DType::kFloat64};
inline constexpr Input kPredictorProducts = {"predictor_products",
                                             DType::kFloat64};

// The gradients of the two logits. Each may have its products' memory.
inline constexpr Output kGradEncoder = {"updated_encoder_products",
                                        DType::kFloat64};
inline constexpr Output kGradPredictor = {"updated_predictor_products",
                                          DType::kFloat64};

const Op& Definition();

struct Side {
  const double *exps, *products;
  double* gradient;
};

struct Problem : Sum {
  static Problem Read(const Call& call);
  Status CheckValues() const { return {}; }
  bool empty() const { return steps() == 0 || encoder.width() == 0; }

  // All frames, and then all positions.
  SEQOPS_HOST_DEVICE int64_t steps() const {
    return grid.batch * (grid.time.bound + grid.positions.bound);
  }

  const double *grad_scores, *inverse_sums;
  Side frames, positions;
};

}  // namespace grad
}  // namespace seqops::transducer::simple

#endif  // TF_OPS_OPS_TRANSDUCER_SIMPLE_OP_H_
