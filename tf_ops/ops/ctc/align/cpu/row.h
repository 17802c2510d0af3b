// The memory with which the CPU aligns one row.

#ifndef TF_OPS_OPS_CTC_ALIGN_CPU_ROW_H_
#define TF_OPS_OPS_CTC_ALIGN_CPU_ROW_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tf_ops/core/host/row_queue.h"
#include "tf_ops/ops/ctc/align/op.h"
#include "tf_ops/ops/ctc/common/cpu/row.h"
#include "tf_ops/ops/ctc/common/cpu/workers.h"

namespace seqops::ctc::align {

// kLanes is the number of doubles in a vector, and "vectors" in a shape are
// vectors of kLanes pairs. With kMaxLanes every buffer is at its largest.
template <int kLanes>
struct AlignRow : Row {
  // The score of the best path into each state of a vector of pairs.
  using Scores = Pair<simd::Lanes<kLanes>>;

  AlignRow(const Problem& problem, Workspace& workspace)
      : Row(problem, workspace) {
    const int64_t time = problem.logits.time, pairs = MostPairs(problem);
    // With segments of S frames, the checkpoints take T * L / S and the trail
    // S * S. The cube root of T * L balances the two.
    segment_frames = RoundUp(1 + std::cbrt(1.0 * time * pairs), kMaxLanes);
    const int64_t band_pairs = std::min(pairs, segment_frames + 2 * kMaxLanes);
    maxes = workspace.Take<float>(time);
    emissions = workspace.Take<simd::Lanes<kLanes>>(problem.columns);
    scores = workspace.Take<Scores>(pairs / kLanes);
    checkpoints =
        workspace.Take<Scores>(CeilDiv(time, segment_frames), pairs / kLanes);
    trail = workspace.Take<Scores>(segment_frames * band_pairs / kLanes);
    is_wildcard = workspace.Take<int64_t>(problem.has_wildcards ? pairs : 0);
  }

  // Call it after Prepare.
  void MarkWildcards(const Problem& problem) {
    for (int64_t j = 0; j < is_wildcard.size(); ++j) {
      const bool marked = j <= labels && j < problem.labels.width &&
                          problem.wildcards[index * problem.labels.width + j];
      is_wildcard[j] = marked ? -1 : 0;
    }
  }

  int64_t segment_frames;
  // [frames] The largest logit, as FrameMax gives it.
  View<float> maxes;
  // [columns], with a frame in each lane: logit - max.
  View<simd::Lanes<kLanes>> emissions;
  // [vectors]
  View<Scores> scores;
  // [segments][vectors] The scores at the start of each segment.
  Matrix<Scores> checkpoints;
  // [frames of one segment][its band] The scores before each frame.
  View<Scores> trail;
  // [padded pairs], or empty. All ones if the pair's blank is a wildcard.
  View<int64_t> is_wildcard;
};

template <int kLanes>
struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : rows(problem, problem.logits.batch,
             WorkersForLattices(problem, threads), workspace) {}

  RowQueue<AlignRow<kLanes>> rows;
};

}  // namespace seqops::ctc::align

#endif  // TF_OPS_OPS_CTC_ALIGN_CPU_ROW_H_
