// What the ops of the transducer (Graves, 2012) share.
//
// A model has logits for each cell (t, u): frame t, after u labels. A path goes
// from cell (0, 0) past the last frame. In each cell it emits either the blank,
// which moves it to the next frame, or the next label, which moves it to the
// next position. So it needs only a few numbers of each cell, its scores:
//
//   column 0      the log-probability of the blank,
//   column 1      that of the cell's target, which is the next label,
//   column 2 + j  that of duration j, if the model predicts durations too.
//
//   logits --(scores)--> scores --(lattice)--> loss and occupancy
//   logits and occupancy --(loss_grad)--> the gradient
//
// The op in ../loss does both steps of the first line. The other folders hold
// the steps of the losses that never have all logits. B is the batch, T the
// frames, V the positions, C the classes, D the durations and K is 2 + D.

#ifndef TF_OPS_OPS_TRANSDUCER_COMMON_CELLS_H_
#define TF_OPS_OPS_TRANSDUCER_COMMON_CELLS_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/probabilities.h"
#include "tf_ops/ops/labelled/inputs.h"

namespace seqops::transducer {

inline constexpr Type kLogitType = {"T", kFloatTypes};
// [B, T, V, C + D]
inline constexpr Input kLogits = {"logits", kLogitType};
// [B, V]. The label that leads on from each position, or a negative number.
inline constexpr Input kTargets =
    Input{"targets", DType::kInt32}.PaddedWith(-1);

inline constexpr Axis kTimeAxis = {1, "time"};
inline constexpr Axis kPositionAxis = {2, "positions"};
inline constexpr Axis kLogitAxis = Axis::NeverPadded(3, "classes");
inline constexpr Axis kColumnAxis = Axis::NeverPadded(4, "columns");

inline constexpr int kBlankColumn = 0, kLabelColumn = 1, kFirstDuration = 2;

// Checks that the logits hold this many durations and, before them, the blank.
Status ExpectClasses(const Call& call, const ShapeInference& shapes,
                     int64_t durations);
// Gives D for an input that has K columns.
Status ExpectColumns(const Input& input, const ShapeInference& shapes,
                     int64_t& durations);

// A softmax: each probability is exp(logit - max) / sum. The maximum is NaN if
// a logit is NaN or +inf, and -inf if all are.
struct Softmax {
  float max;
  double sum;
};

// The logits of all cells, end to end.
struct Logits {
  static Logits Read(const Call& call, int64_t durations,
                     const Input& input = kLogits);

  // Checks `count` targets in the host's memory, in rows of `positions`.
  Status CheckTargets(const int32_t* targets, int64_t count,
                      int64_t positions) const;

  SEQOPS_HOST_DEVICE int64_t width() const { return classes + durations; }
  SEQOPS_HOST_DEVICE int64_t columns() const {
    return kFirstDuration + durations;
  }
  template <typename T>
  SEQOPS_HOST_DEVICE const T* Cell(int64_t cell) const {
    return static_cast<const T*>(data) + cell * width();
  }
  // The logit of class `c` in a cell, or -inf if there is no such class.
  template <typename T>
  SEQOPS_HOST_DEVICE float At(const T* cell, int64_t c) const {
    return c >= 0 && c < classes ? ToFloat(cell[c]) : -INFINITY;
  }

  // Models have about five durations, so one thread takes them one by one.
  template <typename T>
  SEQOPS_HOST_DEVICE Softmax OfDurations(const T* cell) const {
    Softmax softmax = {-INFINITY, 0};
    for (int64_t c = classes; c < width(); ++c) {
      if (!(ToFloat(cell[c]) < INFINITY)) return {NAN, 0};
      softmax.max = fmaxf(softmax.max, ToFloat(cell[c]));
    }
    for (int64_t c = classes; c < width(); ++c) {
      softmax.sum += exp(double{ToFloat(cell[c])} - softmax.max);
    }
    return softmax;
  }

  const void* data;
  DType dtype;
  int64_t classes, durations;
  int64_t blank;  // Not negative.
};

struct Place {
  int64_t row, t, u;
};

// Which of the [B, T, V] cells are in use.
struct Grid {
  // Takes the sizes from the first three axes of `cells`.
  static Grid Read(const Call& call, const Input& cells);

  SEQOPS_HOST_DEVICE int64_t FramesOf(int64_t row) const {
    return logit_length.At(row, time.in_use());
  }
  SEQOPS_HOST_DEVICE int64_t LabelsOf(int64_t row) const {
    return label_length.At(row, positions.in_use() - 1);
  }
  // Only a GPU, which works before it has refused one, meets a bad row.
  SEQOPS_HOST_DEVICE bool IsBad(int64_t row) const {
    return !LengthFits(FramesOf(row), time.in_use()) ||
           !LengthFits(LabelsOf(row), positions.in_use() - 1);
  }
  SEQOPS_HOST_DEVICE bool Uses(int64_t row, int64_t t, int64_t u) const {
    return !IsBad(row) && t < FramesOf(row) && u <= LabelsOf(row);
  }
  SEQOPS_HOST_DEVICE int64_t Cell(int64_t row, int64_t t, int64_t u) const {
    return (row * time.bound + t) * positions.bound + u;
  }
  SEQOPS_HOST_DEVICE Place PlaceOf(int64_t cell) const {
    const int64_t frame = cell / positions.bound;
    return {frame / time.bound, frame % time.bound, cell % positions.bound};
  }
  SEQOPS_HOST_DEVICE int64_t cells() const { return Cell(batch, 0, 0); }

  // Checks that a label of this size leaves a position for the start.
  Status CheckLabelFits(int64_t row, int64_t size) const;

  int64_t batch;
  Extent time, positions;
  Ints logit_length, label_length;  // [B]
  Extent rows;                      // XLA may have padded the batch.
};

// The cells in use, as core/probabilities.h reads them. The rows take turns, so
// that the look need not get through an empty row, or one of NaN, to be sure.
struct UsedCells {
  UsedCells(const Logits& logits, const Grid& grid)
      : dtype(logits.dtype),
        frames(grid.cells()),
        classes(logits.classes),
        durations(logits.durations),
        logits(logits),
        grid(grid) {}

  template <typename T>
  SEQOPS_HOST_DEVICE const T* At(int64_t i) const {
    const int64_t row = i % grid.batch;
    const Place place = grid.PlaceOf(i / grid.batch);
    return row < grid.rows.in_use() && grid.Uses(row, place.t, place.u)
               ? logits.Cell<T>(grid.Cell(row, place.t, place.u))
               : nullptr;
  }

  DType dtype;
  int64_t frames, classes, durations;
  Logits logits;
  Grid grid;
};

}  // namespace seqops::transducer

#endif  // TF_OPS_OPS_TRANSDUCER_COMMON_CELLS_H_
