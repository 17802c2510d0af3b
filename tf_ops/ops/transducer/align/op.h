// The best of the paths that ../lattice adds up, and so the frame in which each
// label is emitted. It takes that op's inputs.
//
// Going back from the end, each cell gets the weight of its best way there. The
// path then follows those from the first cell. Of equal arcs it takes the
// first.

#ifndef TF_OPS_OPS_TRANSDUCER_ALIGN_OP_H_
#define TF_OPS_OPS_TRANSDUCER_ALIGN_OP_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::align {

// [B, V - 1] each: a label's frame, and its log-probability there. Padding gets
// -1 and 0. The labels of a row with no path get -1 and -inf, and those of a
// row with NaN or +inf in a cell get -1 and NaN.
inline constexpr Output kFrames = {"frames", DType::kInt32};
inline constexpr Output kLogProbs = {"log_probs", DType::kFloat32};

const Op& Definition();

struct Problem : lattice::Problem {
  static Problem Read(const Call& call);

  int32_t* frames;
  float* log_probs;
};

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : best(workspace.Take<double>(problem.grid.cells()).data()) {}
  Scratch(const Problem& problem, int /*threads*/, Workspace& workspace)
      : Scratch(problem, workspace) {}

  double* best;  // [B, T, V]
};

// One row, for either device.
class Row {
 public:
  SEQOPS_HOST_DEVICE Row(const Problem& problem, const Scratch& scratch,
                         int64_t row)
      : problem_(problem),
        best_(scratch.best),
        row_(row),
        is_bad_(problem.grid.IsBad(row)),
        frames_(is_bad_ ? 0 : problem.grid.FramesOf(row)),
        labels_(is_bad_ ? 0 : problem.grid.LabelsOf(row)) {}

  SEQOPS_HOST_DEVICE int64_t frames() const { return frames_; }
  SEQOPS_HOST_DEVICE int64_t labels() const { return labels_; }

  // Call it after it has been called for all cells that this one leads to.
  // Returns whether the cell has a score that is no log-probability.
  SEQOPS_HOST_DEVICE bool Weigh(int64_t t, int64_t u) const {
    best_[problem_.grid.Cell(row_, t, u)] = BestStep(t, u).weight;
    bool is_invalid = false;
    for (int64_t k = 0; k < problem_.columns(); ++k) {
      is_invalid |= !(ScoresOf(t, u)[k] < INFINITY);
    }
    return is_invalid;
  }

  // Writes the row's outputs, once every cell has been weighed.
  SEQOPS_HOST_DEVICE void Trace(bool is_invalid) const {
    const int64_t width = problem_.grid.positions.bound - 1;
    int32_t* const frames = problem_.frames + row_ * width;
    float* const log_probs = problem_.log_probs + row_ * width;
    for (int64_t u = 0; u < width; ++u) {
      frames[u] = -1;
      log_probs[u] = is_bad_        ? NAN
                     : u >= labels_ ? 0
                     : is_invalid   ? NAN
                                    : -INFINITY;
    }
    if (is_invalid || frames_ == 0 || !(BestFrom(0, 0) >= -kLargestLoss))
      return;
    for (int64_t t = 0, u = 0; t < frames_;) {
      const lattice::Arc arc = problem_.ArcAt(BestStep(t, u).arc);
      if (arc.positions == 1) {
        frames[u] = t;
        log_probs[u] = ScoresOf(t, u)[kLabelColumn];
      }
      t += arc.frames;
      u += arc.positions;
    }
  }

 private:
  struct Step {
    double weight;
    int arc;
  };

  SEQOPS_HOST_DEVICE const double* ScoresOf(int64_t t, int64_t u) const {
    return problem_.scores +
           problem_.grid.Cell(row_, t, u) * problem_.columns();
  }
  SEQOPS_HOST_DEVICE double BestFrom(int64_t t, int64_t u) const {
    return best_[problem_.grid.Cell(row_, t, u)];
  }

  SEQOPS_HOST_DEVICE Step BestStep(int64_t t, int64_t u) const {
    const double* const scores = ScoresOf(t, u);
    Step best = {-INFINITY, 0};
    for (int a = 0; a < problem_.arcs(); ++a) {
      const lattice::Arc arc = problem_.ArcAt(a);
      const int64_t next_t = t + arc.frames, next_u = u + arc.positions;
      const bool ends =
          next_t == frames_ && next_u == labels_ && problem_.MayEndPath(arc);
      // Only a GPU, which works before it has refused one, meets a negative
      // duration.
      const bool goes_on =
          arc.frames >= 0 && next_t < frames_ && next_u <= labels_;
      double weight = scores[arc.token_column()];
      if (problem_.duration_count > 0) weight += scores[arc.duration_column];
      if (!Problem::Exists(arc) || !(ends || goes_on) ||
          !(weight > kImpossibleScore))
        continue;
      weight += arc.positions * problem_.Earliness(t, frames_) - problem_.sigma;
      if (!ends) weight += BestFrom(next_t, next_u);
      if (weight > best.weight) best = {weight, a};
    }
    return best;
  }

  const Problem& problem_;
  double* const best_;
  const int64_t row_;
  const bool is_bad_;
  const int64_t frames_, labels_;
};

}  // namespace seqops::transducer::align

#endif  // TF_OPS_OPS_TRANSDUCER_ALIGN_OP_H_
