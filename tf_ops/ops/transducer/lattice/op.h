// The transducer's loss from its cells' scores: minus the logarithm of the
// summed weight of all paths. Every variant is a set of arcs out of each cell:
//
//                  the blank leads to    a label leads to
//   regular        (t + 1, u)            (t, u + 1)
//   modified       (t + 1, u)            (t + 1, u + 1)
//   duration d     (t + d, u), if d > 0  (t + d, u + 1)
//
// A path ends exactly at (T, U), for its row's T frames and U labels. Only in
// the modified topology may its last arc be a label. Durations are those of Xu
// et al. (2023).

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_OP_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_OP_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/ops/transducer/common/cells.h"

namespace seqops::transducer::lattice {

// [B, T, V, K]. A row's loss is NaN if a cell in use has NaN or +inf.
inline constexpr Input kScores = {"scores", DType::kFloat64};
// [D]. The frames that each duration stands for.
inline constexpr Input kDurations =
    Input{"durations", {"Tdurations", {DType::kInt32}}}.Optional();

// [B]
inline constexpr Output kLoss = {"loss", DType::kFloat32};
// [B, T, V, K], with elements only if save_for_gradient is set. The part of the
// paths' weight that uses each score, which is minus the loss's gradient.
inline constexpr Output kOccupancy = {"occupancy", DType::kFloat32};

inline constexpr Attr<bool> kModified = {"modified", false};
// Is taken from the score of every arc.
inline constexpr Attr<float> kSigma = {"sigma", 0};
// The occupancy of the labels is multiplied by 1 plus this (Yu et al., 2021).
inline constexpr Attr<float> kFastEmit = {"fast_emit", 0};
// A label gains this for each frame that it comes before the middle of its row
// (Kang et al., 2023).
inline constexpr Attr<float> kDelayPenalty = {"delay_penalty", 0};
// Whether a blank's score of +inf, with which an earlier step has marked
// probabilities, is the error for those.
inline constexpr Attr<bool> kRefuseMarked = {"refuse_marked", false};

inline constexpr Axis kDurationAxis = Axis::NeverPadded(5, "durations");

const Op& Definition();

// Checks the scores, the lengths, the durations and the options. Gives D, or
// kUnknown.
Status ExpectScores(const Call& call, ShapeInference& shapes,
                    int64_t& durations);

// For an op that has these arguments too, and has expected its cells: checks
// the lengths, durations and options, and produces the two outputs. Gives D, or
// kUnknown.
Status InferLattice(const Call& call, ShapeInference& shapes,
                    int64_t& durations);

struct Arc {
  // How far it moves. The second is 1 for a label, and 0 for the blank.
  int64_t frames;
  int positions;
  // The column of its duration's score. Without durations it is 0, and unused.
  int duration_column;

  SEQOPS_HOST_DEVICE int token_column() const {
    return positions == 0 ? kBlankColumn : kLabelColumn;
  }
};

struct Problem {
  static Problem Read(const Call& call);
  // For an op whose cells are in another input, and which sets `scores` itself.
  static Problem Read(const Call& call, const Input& cells);
  // Likewise for an op that has other outputs.
  static Problem ReadInputs(const Call& call, const Input& cells);
  Status CheckValues() const;
  // All but the lengths of the labels.
  Status CheckFramesAndDurations() const;
  bool empty() const { return grid.batch == 0; }

  SEQOPS_HOST_DEVICE int64_t columns() const {
    return kFirstDuration + duration_count;
  }
  SEQOPS_HOST_DEVICE bool IsMarked(int64_t cell) const {
    if (scores[cell * columns() + kBlankColumn] != INFINITY) return false;
    const Place place = grid.PlaceOf(cell);
    return grid.Uses(place.row, place.t, place.u);
  }

  // The arcs come in pairs of a blank and a label, with a pair for each
  // duration.
  SEQOPS_HOST_DEVICE int arcs() const {
    return duration_count == 0 ? 2 : 2 * duration_count;
  }
  SEQOPS_HOST_DEVICE Arc ArcAt(int a) const {
    const int positions = a % 2;
    if (duration_count == 0) return {positions == 0 || modified, positions, 0};
    return {durations[a / 2], positions, kFirstDuration + a / 2};
  }
  // A blank of no frames would go nowhere.
  static SEQOPS_HOST_DEVICE bool Exists(Arc arc) {
    return arc.frames + arc.positions > 0;
  }
  SEQOPS_HOST_DEVICE bool MayEndPath(Arc arc) const {
    return arc.positions == 0 || modified;
  }

  // What the delay penalty adds to the score of a label in frame `t`.
  SEQOPS_HOST_DEVICE double Earliness(int64_t t, int64_t frames) const {
    return delay_penalty * (0.5 * (frames - 1) - t);
  }

  // The value of the output for a row whose exact loss is this.
  SEQOPS_HOST_DEVICE float Reported(double exact) const {
    if (exact > kLargestLoss) return zero_infinity ? 0 : INFINITY;
    // Only the delay penalty can make a loss negative, other than by rounding.
    return exact <= 0 && delay_penalty == 0 ? 0 : exact;
  }

  Grid grid;
  const double* scores;
  const int32_t* durations;
  int64_t duration_count;
  bool modified, zero_infinity, save_for_gradient;
  double sigma, fast_emit, delay_penalty;

  float* loss;
  float* occupancy;

  bool refuse_marked = false;
};

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_OP_H_
