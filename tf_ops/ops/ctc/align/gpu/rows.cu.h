// The scratch memory of alignment on a GPU, and the kernel that checks each row
// and lists its frames there.
//
// Frames are numbered without the unused ones, and boundary t lies after t
// frames. Pair j is two states of the lattice: state 2j + 1 is label j, and
// state 2j the blank before it. One more pair holds the last blank.

#ifndef TF_OPS_OPS_CTC_ALIGN_GPU_ROWS_CU_H_
#define TF_OPS_OPS_CTC_ALIGN_GPU_ROWS_CU_H_

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/ops/ctc/align/op.h"
#include "tf_ops/ops/ctc/greedy/gpu/kernel.cu.h"
#include "tf_ops/ops/labelled/gpu/find_label.cu.h"

namespace seqops::ctc::align {

// The most pairs that a block holds at once, one in each thread.
inline constexpr int kStripPairs = 512;

// The frames whose moves share a word.
inline constexpr int kSpanFrames = 16;

// The score of the best path into each state of a pair.
struct alignas(16) Scores {
  double blank, label;
};

// For each state of a pair, two bits for each frame of a span: how many states
// the best path into it went forward in that frame.
struct alignas(8) Moves {
  unsigned blank, label;
};

struct UsedFrame {
  int index;         // In the logits.
  float max, blank;  // Its largest logit, and the blank's.
};

struct RowState {
  LabelRange label;
  int frames;
  // Of the path through each frame's best class. It is NaN in a bad row, and
  // +inf if there can be no path.
  double cost;
};

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : pairs(std::min(problem.labels.width, problem.logits.time) + 1),
        probabilities(problem.refuse_probabilities, workspace),
        best(problem.logits, workspace) {
    const int64_t batch = problem.logits.batch, time = problem.logits.time;
    // With segments of S frames, the checkpoints take 16 T L / S bytes, and the
    // moves S S / 2. A row that fits one segment is swept only once.
    constexpr double kShortestSegment = 4096;
    const int64_t balanced =
        std::max(std::cbrt(16.0 * time * pairs), kShortestSegment);
    segment_frames =
        RoundUp(std::clamp<int64_t>(time, 1, balanced), kSpanFrames);
    segments = CeilDiv(time, segment_frames);
    band_pairs = std::min(pairs, segment_frames + 2);

    rows = workspace.Take<RowState>(batch).data();
    frames = workspace.Take<UsedFrame>(batch * time).data();
    states = workspace.Take<unsigned>(batch * time).data();
    checkpoints = workspace.Take<Scores>(batch * segments * pairs).data();
    moves = workspace.Take<Moves>(batch * moves_in_row()).data();
    edges =
        workspace.Take<double>(pairs > kStripPairs ? batch * segment_frames : 0)
            .data();
  }

  SEQOPS_HOST_DEVICE int64_t moves_in_row() const {
    return segment_frames / kSpanFrames * band_pairs;
  }

  // The most of each that a row with a path can have.
  int64_t pairs, segments, segment_frames;
  // The most pairs from which one segment can lead to a path's end.
  int64_t band_pairs;

  cuda::ProbabilityCheck probabilities;
  greedy::BestClasses best;
  RowState* rows;       // [B]
  UsedFrame* frames;    // [B, T]
  unsigned* states;     // [B, T] The path.
  Scores* checkpoints;  // [B, segments, pairs] At the end of each segment.
  Moves* moves;         // [B, spans, band_pairs] Of one segment.
  double* edges;        // [B, segment_frames] The last label of a strip.
};

// Denormals count as 0, as on the CPU, where they might otherwise break a tie.
template <typename T>
__device__ __forceinline__ float ReadLogit(T logit) {
  return fabsf(ToFloat(logit)) < FLT_MIN ? 0 : ToFloat(logit);
}

// A block for each row. It also writes the results of a row with no path.
template <typename T>
__global__ void __launch_bounds__(cuda::kBlock)
    ListFrames(Problem problem, Scratch scratch) {
  const int64_t time = problem.logits.time, width = problem.labels.width;
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    bool bad =
        scratch.probabilities.failed() ||
        !LengthFits(problem.frames.End(row), problem.frames.time.in_use());
    const LabelRange label = FindAndCheckLabel(problem.labels, row, bad);
    int frames = 0;
    double cost = bad ? NAN : 0;
    for (int64_t first = 0; first < time; first += cuda::kBlock) {
      const int64_t t = first + threadIdx.x, i = row * time + t;
      if (t < time) problem.path[i] = -1;
      const bool used = !bad && problem.frames.Used(row, t);
      const int number = cuda::Block::Scan(used, frames);
      if (!used) continue;
      cost += scratch.best.costs[i];
      if (!(cost < INFINITY)) continue;
      const T* logits = problem.logits.Frame<T>(row, t);
      scratch.frames[row * time + number] = {
          static_cast<int>(t), ReadLogit(logits[scratch.best.classes[i]]),
          ReadLogit(logits[problem.blank])};
    }
    cost = cuda::Block::Reduce(cost, cuda::Add());
    if (label.size > frames) cost += INFINITY;
    for (int64_t j = threadIdx.x; j < width; j += cuda::kBlock) {
      problem.starts[row * width + j] = problem.ends[row * width + j] = -1;
    }
    if (threadIdx.x == 0) {
      scratch.rows[row] = {label, frames, cost};
      problem.log_probs[row] = cost != cost ? NAN : -INFINITY;
    }
  }
}

}  // namespace seqops::ctc::align

#endif  // TF_OPS_OPS_CTC_ALIGN_GPU_ROWS_CU_H_
