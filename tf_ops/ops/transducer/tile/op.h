// The steps of the joint loss around the user's joiner, which gets the cells of
// ../list a tile of N at a time:
//
//   forward    Tile, the joiner, TileScores
//   backward   Tile, the joiner, ../loss_grad, the joiner's gradient, TileGrad
//
// A GPU need not wait for any of them. An output named updated_X may have the
// memory of the input X, and then only what the tile changes is touched.

#ifndef TF_OPS_OPS_TRANSDUCER_TILE_OP_H_
#define TF_OPS_OPS_TRANSDUCER_TILE_OP_H_

#include <cstdint>

#include "tf_ops/ops/labelled/gradient.h"
#include "tf_ops/ops/transducer/grid/op.h"

namespace seqops::transducer::tile {

// [N]. A tile's ascending indices in [B, T, V], and then -1 for each filler.
inline constexpr Input kCells = Input{"cells", DType::kInt64}.PaddedWith(-1);

struct Cells {
  static Cells Read(const Call& call, int64_t in_grid);
  Status Check() const;

  SEQOPS_HOST_DEVICE bool IsReal(int64_t i) const {
    return LengthFits(indices[i], in_grid - 1);
  }
  SEQOPS_HOST_DEVICE bool IsInOrder(int64_t i) const {
    return indices[i] < 0 ||
           (IsReal(i) &&
            (i == 0 || LengthFits(indices[i - 1], indices[i] - 1)));
  }

  const int64_t* indices;
  int64_t size, in_grid;
  bool already_checked;
};

// Where a cell is among the [B * T] frames and the [B * V] positions.
struct Sizes {
  SEQOPS_HOST_DEVICE int64_t cells() const { return batch * time * positions; }
  SEQOPS_HOST_DEVICE int64_t FrameOf(int64_t cell) const {
    return cell / positions;
  }
  SEQOPS_HOST_DEVICE int64_t PositionOf(int64_t cell) const {
    return FrameOf(cell) / time * positions + cell % positions;
  }

  int64_t batch, time, positions;
};

// Gathers the joiner's inputs for some slots of the list. A slot past the
// list's end is a filler, and repeats an earlier cell: the joiner then gets
// nothing but real inputs, and probabilities are never judged by a few cells.
//
// It refuses no value. What names no cell is a filler of zeros.
namespace gather {

// Its first inputs are encoded, predicted and targets, as in ../grid.

// The two outputs of ../list.
inline constexpr Input kList = {"listed", DType::kInt64};
inline constexpr Input kCount = {"count", DType::kInt64};
// [N]
inline constexpr Input kSlots = Input{"slots", DType::kInt64}.PaddedWith(-1);
// [B, T, V, K]
inline constexpr Input kGradScores =
    Input{"grad_scores", {"Tgrad_scores", {DType::kFloat64}}}.Optional();

// [N, E] and [N, P]
inline constexpr Output kFrames = {"frames", grid::kEncodedType};
inline constexpr Output kPredictions = {"predictions", grid::kPredictedType};
// [N], as kCells describes them.
inline constexpr Output kFoundCells = {"cells", DType::kInt64};
// These are for ../loss_grad, to which each cell is a row of its own.
// [N, 1]
inline constexpr Output kCellTargets = {"cell_targets", DType::kInt32};
// [N, 1, 1, K], with elements only if there is grad_scores.
inline constexpr Output kOccupancy = {"occupancy", DType::kFloat32};
// [N]. It is 0 for a filler, and otherwise 1.
inline constexpr Output kGradLoss = {"grad_loss", DType::kFloat32};

const Op& Definition();

// One of the joiner's two inputs.
struct Side {
  const char* source;
  char* gathered;
  int64_t row_bytes;
};

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return {}; }
  bool empty() const { return size == 0; }

  // Returns the cell whose inputs place `i` of the tile gets, or -1.
  SEQOPS_HOST_DEVICE int64_t SourceOf(int64_t i) const {
    if (slots[i] < 0 || *count <= 0 || *count > capacity) return -1;
    const int64_t cell = list[slots[i] % *count];
    return LengthFits(cell, sizes.cells() - 1) ? cell : -1;
  }

  // Writes all but the joiner's inputs.
  SEQOPS_HOST_DEVICE void Describe(int64_t i, int64_t source) const {
    const bool is_real = source >= 0 && slots[i] < *count;
    const int64_t target = source < 0 ? -1 : targets[sizes.PositionOf(source)];
    cells[i] = is_real ? source : -1;
    cell_targets[i] = LengthFits(target, kLargestIndex) ? target : -1;
    grad_loss[i] = is_real;
    for (int64_t k = 0; k < columns; ++k) {
      occupancy[i * columns + k] =
          is_real ? -grad_scores[source * columns + k] : 0;
    }
  }

  Sizes sizes;
  Side frames, predictions;
  const int64_t *targets, *list, *count, *slots;
  const double* grad_scores;
  int64_t capacity, size, columns;

  int64_t* cells;
  int32_t* cell_targets;
  float *occupancy, *grad_loss;
};

}  // namespace gather

// Does what ../scores does for a tile, and puts the results in their places.
namespace score {

// Here logits is [N, C + D], and targets is [N, 1].

// [B, T, V, K]
inline constexpr Input kScores = {"scores", DType::kFloat64};
inline constexpr Output kUpdatedScores = {"updated_scores", DType::kFloat64};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return cells.Check(); }
  bool empty() const { return cells.in_grid == 0; }

  // The first step, given a buffer for its [N, K] results.
  scores::Problem Scoring(double* found) const {
    return {logits, rows, targets, /*refuse_probabilities=*/false, found};
  }
  // The second, for one cell.
  SEQOPS_HOST_DEVICE void Place(int64_t i, const double* found,
                                bool are_probabilities) const {
    const int64_t columns = logits.columns();
    for (int64_t k = 0; cells.IsReal(i) && k < columns; ++k) {
      updated[cells.indices[i] * columns + k] =
          are_probabilities ? INFINITY : found[i * columns + k];
    }
  }

  Logits logits;
  Grid rows;  // [N, 1, 1]
  const int32_t* targets;
  Cells cells;
  bool mark_probabilities;

  const double* scores;
  double* updated;
};

}  // namespace score

// Adds the gradients of the joiner's inputs to those of encoded and predicted.
namespace grad {

// [B, T, E] and [B, V, P]
inline constexpr Input kFrameSums = {"frame_sums", DType::kFloat32};
inline constexpr Input kPositionSums = {"position_sums", DType::kFloat32};
// [N, E] and [N, P]. A joiner may ignore one of its inputs.
inline constexpr Input kGradFrames =
    Input{"grad_frames", {"Tgrad_frames", kFloatTypes}}.Optional();
inline constexpr Input kGradPredictions =
    Input{"grad_predictions", {"Tgrad_predictions", kFloatTypes}}.Optional();

inline constexpr Output kUpdatedFrameSums = {"updated_frame_sums",
                                             DType::kFloat32};
inline constexpr Output kUpdatedPositionSums = {"updated_position_sums",
                                                DType::kFloat32};

const Op& Definition();

struct Side {
  const float* sums;
  float* updated;
  int64_t rows, features;
  const void* terms;  // Null if there is nothing to add.
  DType dtype;
};

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const { return cells.Check(); }
  bool empty() const { return sizes.batch == 0; }

  Sizes sizes;
  Cells cells;
  Side frames, positions;
};

}  // namespace grad
}  // namespace seqops::transducer::tile

#endif  // TF_OPS_OPS_TRANSDUCER_TILE_OP_H_
