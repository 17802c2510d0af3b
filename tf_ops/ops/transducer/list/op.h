// Lists the cells to join: those that are in use, lie in their frame's window,
// and have a score other than 0. So for the gradient of the scores, it lists
// only the cells that have one.
//
// It refuses no value. A row whose lengths do not fit has no cells.

#ifndef TF_OPS_OPS_TRANSDUCER_LIST_OP_H_
#define TF_OPS_OPS_TRANSDUCER_LIST_OP_H_

#include <cstdint>

#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::list {

// [B, T, S]. The positions to keep in each frame, in any order. They may
// repeat, and lie outside the grid.
inline constexpr Input kWindows =
    Input{"windows", {"Twindows", kIntTypes}}.Optional().PaddedWith(-1);

// [B * T * min(S, V)]. Ascending indices in [B, T, V], and then -1.
inline constexpr Output kCells = {"cells", DType::kInt64};
// A scalar: how many there are.
inline constexpr Output kCount = {"count", DType::kInt64};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return {}; }
  bool empty() const { return false; }

  // Those of all rows, end to end.
  SEQOPS_HOST_DEVICE int64_t frames() const {
    return capacity == 0 ? 0 : grid.batch * grid.time.bound;
  }

  template <typename Visit>
  SEQOPS_HOST_DEVICE void ForEachCellOf(int64_t frame, Visit visit) const {
    const int64_t row = frame / grid.time.bound;
    if (!grid.Uses(row, frame % grid.time.bound, 0)) return;
    ForEachPosition(frame, grid.LabelsOf(row), [&](int64_t u) {
      const int64_t cell = frame * grid.positions.bound + u;
      bool counts = false;
      for (int64_t k = 0; k < columns; ++k)
        counts |= scores[cell * columns + k] != 0;
      if (counts) visit(cell);
    });
  }

  // Visits the window's positions from 0 to `last`, once each and in order.
  template <typename Visit>
  SEQOPS_HOST_DEVICE void ForEachPosition(int64_t frame, int64_t last,
                                          Visit visit) const {
    if (!windows.present) {
      for (int64_t u = 0; u <= last; ++u) visit(u);
      return;
    }
    const int64_t begin = frame * window_size, end = begin + window_size;
    bool is_sorted = true;
    for (int64_t i = begin + 1; i < end; ++i)
      is_sorted &= windows[i - 1] <= windows[i];
    for (int64_t i = begin, done = -1; i < end; ++i) {
      int64_t u = is_sorted ? windows[i] : last + 1;
      for (int64_t j = begin; !is_sorted && j < end; ++j) {
        if (windows[j] > done && windows[j] < u) u = windows[j];
      }
      if (u > last) return;
      if (u > done) visit(done = u);
    }
  }

  Grid grid;
  const double* scores;
  Ints windows;
  int64_t columns, window_size, capacity;

  int64_t *cells, *count;
};

}  // namespace seqops::transducer::list

#endif  // TF_OPS_OPS_TRANSDUCER_LIST_OP_H_
