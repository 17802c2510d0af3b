// Checks the lengths and labels of a loss whose logits do not exist yet, and
// says which cells each row uses. The later steps of that loss take its results
// on trust.
//
// Only the shapes of `encoded`, `predicted` and `logits` are read.

#ifndef TF_OPS_OPS_TRANSDUCER_GRID_OP_H_
#define TF_OPS_OPS_TRANSDUCER_GRID_OP_H_

#include <cstdint>

#include "tf_ops/ops/transducer/scores/op.h"

namespace seqops::transducer::grid {

inline constexpr Type kEncodedType = {"Tencoded", kFloatTypes};
inline constexpr Type kPredictedType = {"Tpredicted", kFloatTypes};
// [B, T, E]
inline constexpr Input kEncoded = {"encoded", kEncodedType};
// [B, V, P]
inline constexpr Input kPredicted = {"predicted", kPredictedType};
// Here logits is [N, C + D], for any N.

// [B, T]. A frame is in use only where this is true.
inline constexpr Input kFrameMask =
    Input{"frame_mask", {"Tframe_mask", {DType::kBool}}}.Optional();

// These are int64, since TensorFlow keeps a loop's int32 values on the host.
// [B]. The numbers of frames in use.
inline constexpr Output kFrames = {"frames", DType::kInt64};
// [B]. The numbers of labels. Where a GPU cannot refuse a row, it has -1.
inline constexpr Output kSizes = {"sizes", DType::kInt64};
// [B, V]. The label that leads on from each position, or -1.
inline constexpr Output kFoundTargets = {"targets", DType::kInt64};
// [B, T], with elements only if there is a mask. A row's frames in use, and
// then its others.
inline constexpr Output kOrder = {"order", DType::kInt64};

// kFoundTargets, as a later step takes it.
inline constexpr Input kCheckedTargets =
    Input{"targets", DType::kInt64}.PaddedWith(-1);

inline constexpr Axis kLabelAxis = {6, "label"};
inline constexpr Axis kEncoderAxis = Axis::NeverPadded(7, "encoder's features");
inline constexpr Axis kPredictorAxis =
    Axis::NeverPadded(8, "predictor's features");

const Op& Definition();

// For an op that has the labels and lengths too, and has expected the time and
// the positions: checks those, and produces the first three outputs.
Status InferRows(const Call& call, ShapeInference& shapes);

// The grid of a [B, T, ...] and a [B, V, ...] input, with the call's lengths.
Grid ReadGrid(const Call& call, const Input& by_frame,
              const Input& by_position);

// Checks the labels, and that each fits the grid.
Status CheckLabels(const Labels& labels, const Grid& grid);

SEQOPS_HOST_DEVICE inline int64_t TargetAt(const Labels& labels,
                                           LabelRange label, int64_t u) {
  return u < label.size ? labels[label.begin + u] : -1;
}

struct Problem {
  static Problem Read(const Call& call);
  // For an op that has called InferRows.
  static Problem Read(const Call& call, const Grid& grid, int64_t width);
  Status CheckValues() const;
  bool empty() const { return grid.batch == 0; }

  // The grid that the outputs describe.
  Grid Found() const;

  // The mask aside. A row with which XLA has padded the batch has none.
  SEQOPS_HOST_DEVICE int64_t FramesOf(int64_t row) const {
    return row < grid.rows.in_use() ? grid.FramesOf(row) : 0;
  }
  SEQOPS_HOST_DEVICE bool Keeps(int64_t row, int64_t t) const {
    return t < FramesOf(row) && frame_mask[row * grid.time.bound + t];
  }
  // Gives frame `t` its place in the order, after `kept` frames in use.
  SEQOPS_HOST_DEVICE void Place(int64_t row, int64_t t, int64_t kept) const {
    const int64_t time = grid.time.in_use();
    const int64_t unused = t < time ? time - 1 - (t - kept) : t;
    order[row * grid.time.bound + (Keeps(row, t) ? kept : unused)] = t;
  }

  Grid grid;
  Labels labels;
  int64_t *frames, *sizes, *targets;

  bool has_mask = false;
  const uint8_t* frame_mask = nullptr;
  int64_t* order = nullptr;
};

}  // namespace seqops::transducer::grid

#endif  // TF_OPS_OPS_TRANSDUCER_GRID_OP_H_
