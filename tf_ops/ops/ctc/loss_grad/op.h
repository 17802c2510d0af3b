// The gradient of the CTC loss, from what the loss saved for it:
//
//   grad_logits = (softmax(logits) - occupancy) * grad_loss
//
// That is one read of the logits and one write, with no labels and no lattice.

#ifndef TF_OPS_OPS_CTC_LOSS_GRAD_OP_H_
#define TF_OPS_OPS_CTC_LOSS_GRAD_OP_H_

#include <cstdint>

#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/ops/labelled/gradient.h"

namespace seqops::ctc::loss_grad {

// [B]. Where it is 0, so is the row's gradient, even in a row of NaN.
inline constexpr Input kGradLoss = {"grad_loss", DType::kFloat32};
// These three are the outputs of the same names in ../loss/op.h.
inline constexpr Input kNormalizers = {"normalizers", DType::kFloat32};
inline constexpr Input kClasses =
    Input{"classes", DType::kInt32}.PaddedWith(-1);
inline constexpr Input kOccupancy = {"occupancy", DType::kFloat32};

inline constexpr Output kGradLogits = {"grad_logits", kLogitType};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const {
    return logits.batch == 0 || logits.time == 0 || logits.classes == 0;
  }

  // Whether column `k` of a row's classes is padding, or else a class that is
  // higher than the one before it.
  SEQOPS_HOST_DEVICE bool ClassFits(int64_t row, int64_t k) const {
    const int32_t* entry = classes + row * columns + k;
    return *entry < 0 || (*entry < logits.classes &&
                          (k == 0 || (entry[-1] >= 0 && entry[-1] < *entry)));
  }

  const float* grad_loss;
  Logits logits;
  int64_t columns;  // K
  const float* normalizers;
  const int32_t* classes;
  const float* occupancy;

  void* grad_logits;
  bool already_checked;
};

}  // namespace seqops::ctc::loss_grad

#endif  // TF_OPS_OPS_CTC_LOSS_GRAD_OP_H_
