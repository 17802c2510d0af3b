// One row's frames and label, in the form that the loss and the alignment sweep
// on the CPU. docs/ctc_on_the_cpu.md has a picture and explains the terms.
//
// Frames are numbered without the unused ones, and boundary t lies after t
// frames. Pair j is two states of the lattice: label j and the blank before it.
// One more pair holds the last blank.

#ifndef TF_OPS_OPS_CTC_COMMON_CPU_ROW_H_
#define TF_OPS_OPS_CTC_COMMON_CPU_ROW_H_

#include <algorithm>
#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/simd/lanes.h"

namespace seqops::ctc {

using simd::kMaxLanes;

// Something for each of a pair's two states.
template <typename T>
struct Pair {
  T blank, label;
};

// The pairs of a label of this length, in whole vectors of any instruction set.
constexpr int64_t PaddedPairs(int64_t labels) {
  return RoundUp(labels + 1, kMaxLanes);
}

// The most pairs of any row. A label that is longer than the logits has no
// alignment, so it gets no pairs.
inline int64_t MostPairs(const LabelProblem& problem) {
  return PaddedPairs(std::min(problem.labels.width, problem.logits.time));
}

// alignas keeps two threads' Rows out of the same cache line.
struct alignas(kAlignment) Row {
  // Takes buffers that are large enough for any row of `problem`.
  Row(const LabelProblem& problem, Workspace& workspace);

  void Prepare(const LabelProblem& problem, int64_t row_index);
  // Fills may_skip and pads column_of_pair, whose first `labels` entries must
  // be set.
  void CompletePairs();

  int64_t index = 0;
  int64_t frames = 0;
  int64_t labels = 0;
  // Whether the label is longer than the frames. Then `labels` is 0, and the
  // logits are read only to learn whether the result is NaN.
  bool label_too_long = false;
  int64_t columns = 0;
  int64_t blank_column = 0;

  // [frames] Each used frame's index in the logits.
  View<int32_t> frame_index;
  // [C, padded] The column of each class, or -1.
  View<int32_t> column_of_class;
  // [columns] In ascending order.
  View<int32_t> class_of_column;
  // [padded pairs] The column of each pair's label.
  View<int32_t> column_of_pair;
  // [padded pairs] All ones if a path may go straight from label j - 1 to label
  // j, which it may if they differ. Otherwise 0.
  View<int64_t> may_skip;
};

// The vectors of pairs [begin, end) that a sweep has to compute.
struct Band {
  int64_t size() const { return end - begin; }
  int64_t begin, end;
};

// A sweep cares only for paths that are in pairs [first, last] at `boundary`.
struct Goal {
  // A whole path ends in the last label or the last blank.
  static Goal EndOf(const Row& row) {
    return {row.frames, std::max<int64_t>(row.labels - 1, 0), row.labels};
  }

  // The band in which the goal's paths can be at boundaries [from, to], given
  // that a path starts in pair 0 and advances by at most one pair in a frame.
  template <int64_t kLanes>
  Band BandAt(int64_t from, int64_t to) const {
    return {std::max<int64_t>(first - (boundary - from), 0) / kLanes,
            std::min(last, to) / kLanes + 1};
  }

  int64_t boundary, first, last;
};

}  // namespace seqops::ctc

#endif  // TF_OPS_OPS_CTC_COMMON_CPU_ROW_H_
