// Chooses the windows of the pruned loss (Kuang et al., 2022): the S positions
// to keep in each frame. They hold much of a lattice's occupancy, and a path
// whenever any windows of that size could.
//
// It refuses no value. A row whose lengths do not fit gets -1, and a duration
// that does not fit is ignored.

#ifndef TF_OPS_OPS_TRANSDUCER_WINDOWS_OP_H_
#define TF_OPS_OPS_TRANSDUCER_WINDOWS_OP_H_

#include <cstdint>

#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::windows {

// [B, T, V, K], as ../lattice gives it for the same lengths and options.
inline constexpr Input kOccupancy = {"occupancy", DType::kFloat32};

// [B, T, S]. They may reach past the end of a short label.
inline constexpr Output kWindows = {"windows", DType::kInt32};

inline constexpr Attr<int64_t> kWindowSize = {"window_size", 5};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return {}; }
  bool empty() const { return frames() == 0; }

  // Those of all rows, end to end.
  SEQOPS_HOST_DEVICE int64_t frames() const {
    return grid.batch * grid.time.bound;
  }

  Grid grid;
  const float* occupancy;
  int64_t columns;
  const int32_t* durations;
  int64_t duration_count;
  bool modified;
  double fast_emit;
  int64_t size;

  int32_t* windows;
};

}  // namespace seqops::transducer::windows

#endif  // TF_OPS_OPS_TRANSDUCER_WINDOWS_OP_H_
