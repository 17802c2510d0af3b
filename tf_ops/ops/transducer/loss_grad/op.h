// The gradient for the logits, from the occupancy of their scores. For each of
// a cell's two softmaxes, that of the classes and that of the durations:
//
//   grad_logits = (softmax * the sum of its occupancies - occupancy) *
//   grad_loss
//
// The logits of a cell with no occupancy are not read. In a long row that is
// most of them, so it costs less to sum a softmax again than to have saved it.

#ifndef TF_OPS_OPS_TRANSDUCER_LOSS_GRAD_OP_H_
#define TF_OPS_OPS_TRANSDUCER_LOSS_GRAD_OP_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/ops/labelled/gradient.h"
#include "tf_ops/ops/transducer/common/cells.h"

namespace seqops::transducer::loss_grad {

// [B]. Where it is 0, so is the row's gradient, even in a row of NaN.
inline constexpr Input kGradLoss = {"grad_loss", DType::kFloat32};
// [B, T, V, K], as ../lattice gives it.
inline constexpr Input kOccupancy = {"occupancy", DType::kFloat32};

inline constexpr Output kGradLogits = {"grad_logits", kLogitType};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const {
    return logits.CheckTargets(targets, batch * positions, positions);
  }
  bool empty() const { return cells() == 0 || logits.width() == 0; }

  SEQOPS_HOST_DEVICE int64_t cells() const { return batch * time * positions; }

  // Whether a cell's gradient is other than 0.
  SEQOPS_HOST_DEVICE bool Counts(int64_t row, int64_t cell) const {
    bool occupied = false;
    for (int64_t k = 0; k < logits.columns(); ++k)
      occupied |= occupancy[cell * logits.columns() + k] != 0;
    return occupied && grad_loss[row] != 0;
  }

  // Calls `write(j, gradient)` for each duration of a cell.
  template <typename T, typename Write>
  SEQOPS_HOST_DEVICE void ForEachDuration(int64_t row, int64_t cell,
                                          Write write) const {
    const T* values = logits.Cell<T>(cell);
    const float* occupied =
        occupancy + cell * logits.columns() + kFirstDuration;
    const Softmax softmax = logits.OfDurations(values);
    double total = 0;
    for (int64_t j = 0; j < logits.durations; ++j) total += occupied[j];
    for (int64_t j = 0; j < logits.durations; ++j) {
      const double probability =
          exp(double{ToFloat(values[logits.classes + j])} - softmax.max) /
          softmax.sum;
      write(j, static_cast<float>((probability * total - occupied[j]) *
                                  grad_loss[row]));
    }
  }

  Logits logits;
  int64_t batch, time, positions;
  const float* grad_loss;
  const int32_t* targets;
  const float* occupancy;

  void* grad_logits;
  bool already_checked;
};

}  // namespace seqops::transducer::loss_grad

#endif  // TF_OPS_OPS_TRANSDUCER_LOSS_GRAD_OP_H_
