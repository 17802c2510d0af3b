// How a block sweeps a row's lattice, one stage after another. Going forward it
// writes `from_start`, and going back `to_end`. Each sweep ends with a barrier,
// and returns whether this thread has met an invalid score.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_SWEEPS_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_SWEEPS_CU_H_

#include <cstdint>

#include "tf_ops/ops/transducer/lattice/gpu/weights.cu.h"

namespace seqops::transducer::lattice {

// Without durations, a node needs only two of the stage before it: the one at
// its own position, which stays in its thread's registers, and the neighbour's.
// A strip is as many positions as the block has threads.
//
// Steps and places count stages and positions from where the sweep starts. So
// the sweep back is the sweep forward, mirrored.
class Strip {
 public:
  static constexpr int SharedBytes(int threads) {
    return (kSpan + 2 * threads) * sizeof(Weight);
  }

  __device__ __forceinline__ Strip(const Row& row, bool back, int first_place)
      : row_(row),
        layout_(row.layout),
        back_(back),
        first_place_(first_place),
        place_(first_place + threadIdx.x),
        u_(PositionOf(place_)),
        cells_(place_ <= row.labels ? row.frames : 0),
        nodes_(back ? row.to_end : row.from_start) {}

  __device__ __forceinline__ bool Sweep() const {
    const int begin = layout_.StageOf(0, cuda::Max(first_place_ - 1, 0));
    const int last = layout_.StageOf(
        row_.frames,
        cuda::Min<int>(first_place_ + blockDim.x - 1, row_.labels));
    int line = LineOfStep(begin);
    // An arc is stored with the node that it leaves.
    int line_of_arcs = back_ ? NextLine(line) : line;
    Span next = Load(begin, line_of_arcs);
    Weight own = place_ == 0 ? Certain() : Impossible();
    const int nodes = cells_ + (cells_ > 0);
    // Each thread hands its node to the next through shared memory. Steps take
    // turns with two buffers, so that they need only one barrier.
    Weight* const shared = cuda::SharedMemory<Weight>();
    bool invalid = false;
    for (int first = begin; first <= last; first += kSpan) {
      const Span span = next;
      next = Load(first + kSpan, line_of_arcs);
      __syncthreads();  // The first thread has read the last that entered.
      if (threadIdx.x < kSpan) shared[threadIdx.x] = span.entering;
#pragma unroll
      for (int k = 0; k < kSpan; ++k) {
        const int slot = kSpan + k % 2 * blockDim.x + threadIdx.x;
        shared[slot] = own;
        if (IsBelow(FramesGone(first + k, place_), nodes))
          layout_.At(nodes_, line, u_) = own;
        line = NextLine(line);
        __syncthreads();
        const Weight neighbour = shared[threadIdx.x == 0 ? k : slot - 1];
        own = Normalize(Sum(span.blanks[k] * own, span.labels[k] * neighbour));
        invalid |= span.blanks[k].is_invalid();
      }
    }
    return invalid;
  }

 private:
  // The weights are loaded this many steps ahead, so that no step waits for
  // memory. In a trial on an H100, 8 took up to half as long again.
  static constexpr int kSpan = 16;
  static_assert(kSpan % 2 == 0 && kSpan <= cuda::kWarp);

  // The arcs that take this thread's place from each step to the next.
  struct Span {
    ArcWeight blanks[kSpan], labels[kSpan];
    // Thread k has the last node of the strip before, at step k.
    Weight entering;
  };

  // A negative index is not.
  static __device__ __forceinline__ bool IsBelow(unsigned index,
                                                 unsigned size) {
    return index < size;
  }
  __device__ __forceinline__ int PositionOf(int place) const {
    return back_ ? row_.labels - place : place;
  }
  __device__ __forceinline__ int FramesGone(int step, int place) const {
    return step - layout_.StageOf(0, place);
  }
  __device__ __forceinline__ int LineOfStep(int step) const {
    return layout_.LineOf(back_ ? row_.last_stage() - step : step);
  }
  __device__ __forceinline__ int NextLine(int line) const {
    const int last = layout_.lines - 1;
    return line == (back_ ? 0 : last) ? (back_ ? last : 0)
                                      : line + (back_ ? -1 : 1);
  }

  __device__ __forceinline__ Span Load(int first, int& line) const {
    // Going forward, the label that arrives here leaves the place before.
    const int labelled = back_ ? place_ : place_ - 1;
    const int labelled_cells = place_ > 0 ? cells_ : 0;
    Span span;
#pragma unroll
    for (int k = 0; k < kSpan; ++k, line = NextLine(line)) {
      if (IsBelow(FramesGone(first + k, place_), cells_))
        span.blanks[k] = layout_.At(row_.Plane(0), line, u_);
      if (IsBelow(FramesGone(first + k, labelled), labelled_cells))
        span.labels[k] = layout_.At(row_.Plane(1), line, PositionOf(labelled));
    }
    span.entering = Impossible();
    const int step = first + threadIdx.x, before = first_place_ - 1;
    if (threadIdx.x < kSpan && before >= 0 &&
        IsBelow(FramesGone(step, before), row_.frames + 1)) {
      span.entering = layout_.At(nodes_, LineOfStep(step), PositionOf(before));
    }
    return span;
  }

  const Row& row_;
  const Layout layout_;
  const bool back_;
  const int first_place_, place_, u_;
  const int cells_;  // At this thread's position.
  Weight* const nodes_;
};

__device__ __forceinline__ bool SweepStrips(const Row& row, bool back) {
  bool invalid = false;
  for (int first = 0; first <= row.labels; first += blockDim.x) {
    invalid |= Strip(row, back, first).Sweep();
  }
  return invalid;
}

// With durations, a node needs others from many stages, so it reads them from
// memory. This returns the weight of the node at position `u` of a diagonal.
__device__ __forceinline__ Weight SumArcs(const Problem& problem,
                                          const Row& row, bool back, int line,
                                          int t, int u) {
  // Five durations, which most models have, wait for memory together.
  constexpr int kInFlight = 5;
  const Layout& layout = row.layout;
  Weight* nodes = back ? row.to_end : row.from_start;
  const int sign = back ? 1 : -1, durations = problem.duration_count;
  // An arc must stay in the lattice, and none leaves a node where paths end.
  const int least = t == row.frames, most = back ? row.frames - t : t;
  const bool has_neighbour = back ? u < row.labels : u > 0;
  Weight sum = Impossible();
  for (int first = 0; first < durations; first += kInFlight) {
    int frames[kInFlight];
    unsigned fitting = 0;
#pragma unroll
    for (int j = 0; j < kInFlight; ++j) {
      frames[j] = first + j < durations ? problem.durations[first + j] : -1;
      fitting |= (frames[j] >= least && frames[j] <= most) << j;
    }
    if (fitting == 0) continue;
    ArcWeight weights[2 * kInFlight];
    Weight others[2 * kInFlight];
#pragma unroll
    for (int a = 0; a < 2 * kInFlight; ++a) {
      const int j = a / 2, positions = a % 2;
      const bool exists = positions == 0 ? frames[j] > 0 : has_neighbour;
      others[a] = Impossible();
      if (!(fitting >> j & exists)) continue;
      const int other_line = layout.Move(line, sign * (frames[j] + positions));
      const int other_u = u + sign * positions;
      weights[a] = layout.At(row.Plane(2 * first + a), back ? line : other_line,
                             back ? u : other_u);
      others[a] = layout.At(nodes, other_line, other_u);
    }
#pragma unroll
    for (int a = 0; a < 2 * kInFlight; ++a)
      sum = Sum(sum, weights[a] * others[a]);
  }
  return Normalize(sum);
}

__device__ __forceinline__ bool SweepWithDurations(const Problem& problem,
                                                   const Row& row, bool back) {
  Weight* nodes = back ? row.to_end : row.from_start;
  bool invalid = false;
  for (int step = 0; step <= row.last_stage(); ++step) {
    const int stage = back ? row.last_stage() - step : step;
    const int line = row.layout.LineOf(stage);
    for (int u = cuda::Max(stage - row.frames, 0) + threadIdx.x;
         u <= cuda::Min(stage, row.labels); u += blockDim.x) {
      const int t = stage - u;
      const ArcWeight first =
          t < row.frames ? row.layout.At(row.Plane(0), line, u) : ArcWeight();
      row.layout.At(nodes, line, u) =
          step == 0 ? Certain() : SumArcs(problem, row, back, line, t, u);
      invalid |= first.is_invalid();
    }
    __syncthreads();
  }
  return invalid;
}

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_SWEEPS_CU_H_
