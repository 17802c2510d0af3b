// The CTC loss: minus the logarithm of the summed probability of the paths that
// spell a label. Three of the nine paths through two frames of three equally
// likely classes spell [1], so that label's loss is -log(3 / 9).
//
// The gradient in a frame is softmax(logits) minus the occupancy, which is the
// part of the label's probability that goes through each class. Only the blank
// and the label's classes have any, so this op can save all that the gradient
// needs in far less than [B, T, C]. See ../loss_grad/op.h.

#ifndef TF_OPS_OPS_CTC_LOSS_OP_H_
#define TF_OPS_OPS_CTC_LOSS_OP_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/ctc/common/inputs.h"

namespace seqops::ctc::loss {

// [B]
inline constexpr Output kLoss = {"loss", DType::kFloat32};

// The next three have elements only with save_for_gradient.

// [B, T, 2]. Each frame's shift and scale: softmax(x) = exp(x - shift) * scale.
// The scale is 0 where the frame's gradient is 0, and NaN where it is NaN.
inline constexpr Output kNormalizers = {"normalizers", DType::kFloat32};
// [B, K]. The class of each column, in ascending order, padded with -1.
inline constexpr Output kClasses = {"classes", DType::kInt32};
// [B, T, K]. The occupancy of each column.
inline constexpr Output kOccupancy = {"occupancy", DType::kFloat32};

const Op& Definition();

struct Problem : LabelProblem {
  static Problem Read(const Call& call);

  // The value of the output for a row whose exact loss is this.
  SEQOPS_HOST_DEVICE float Reported(double exact) const {
    if (exact > kLargestLoss) return zero_infinity ? 0 : INFINITY;
    return exact <= 0 ? 0 : exact;
  }

  bool zero_infinity;
  bool save_for_gradient;

  float* loss;
  float* normalizers;
  int32_t* classes;
  float* occupancy;
};

}  // namespace seqops::ctc::loss

#endif  // TF_OPS_OPS_CTC_LOSS_OP_H_
