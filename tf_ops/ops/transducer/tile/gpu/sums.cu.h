// How a GPU adds a tile's gradients to the sums. Each sum has one owner, which
// finds its terms in the sorted cells. So it needs no atomic addition, whose
// order would vary from run to run.

#ifndef TF_OPS_OPS_TRANSDUCER_TILE_GPU_SUMS_CU_H_
#define TF_OPS_OPS_TRANSDUCER_TILE_GPU_SUMS_CU_H_

#include <cstdint>

#include "tf_ops/cuda/packs.cu.h"
#include "tf_ops/cuda/team.cu.h"
#include "tf_ops/ops/transducer/tile/op.h"

namespace seqops::transducer::tile::grad {

// As unsigned numbers, the fillers ascend with the rest.
__device__ __forceinline__ bool IsBefore(const Cells& cells, int64_t i,
                                         int64_t cell) {
  return static_cast<uint64_t>(cells.indices[i]) < static_cast<uint64_t>(cell);
}

// The first place in [begin, end) that is not before `cell`, or else `end`.
__device__ __forceinline__ int64_t Find(const Cells& cells, int64_t cell,
                                        int64_t begin, int64_t end) {
  while (begin < end) {
    const int64_t middle = (begin + end) / 2;
    if (IsBefore(cells, middle, cell)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// A strip is a pack of features for each lane of a warp. This is one lane's
// share of it.
template <typename T, int kSize>
struct Strip {
  static constexpr int64_t CountFor(int64_t features) {
    return CeilDiv(features, cuda::kWarp * kSize);
  }

  __device__ __forceinline__ Strip(const Side& side, int64_t number)
      : side(side), first((number * cuda::kWarp + cuda::Lane()) * kSize) {}

  // Adds the terms of several cells, whose loads overlap. -1 stands for none.
  __device__ __forceinline__ void Add(
      const int64_t (&places)[cuda::kPacksInFlight]) {
    if (first >= side.features) return;
    cuda::Pack<T, kSize> packs[cuda::kPacksInFlight] = {};
#pragma unroll
    for (int k = 0; k < cuda::kPacksInFlight; ++k) {
      if (places[k] < 0) continue;
      packs[k] = cuda::Pack<T, kSize>::Load(static_cast<const T*>(side.terms) +
                                            places[k] * side.features + first);
    }
#pragma unroll
    for (int k = 0; k < cuda::kPacksInFlight; ++k) {
#pragma unroll
      for (int j = 0; j < kSize; ++j) sums[j] += packs[k].Get(j);
    }
  }

  __device__ __forceinline__ void AddTo(int64_t row) const {
    if (first >= side.features) return;
#pragma unroll
    for (int j = 0; j < kSize; ++j)
      side.updated[row * side.features + first + j] += sums[j];
  }

  const Side side;
  const int64_t first;
  float sums[kSize] = {};
};

// A frame's cells are neighbours. A warp takes each cell and strip, and sums
// the whole frame if that cell is its first.
template <typename T, int kSize>
__global__ void __launch_bounds__(cuda::kBlock) SumFrames(Problem problem) {
  const Cells& cells = problem.cells;
  const int64_t positions = problem.sizes.positions;
  const int64_t strips = Strip<T, kSize>::CountFor(problem.frames.features);
  for (int64_t item = cuda::Warp::first(); item < cells.size * strips;
       item += cuda::Warp::stride()) {
    const int64_t begin = item / strips;
    if (!cells.IsReal(begin)) continue;
    const int64_t frame = problem.sizes.FrameOf(cells.indices[begin]);
    if (begin > 0 && !IsBefore(cells, begin - 1, frame * positions)) continue;
    const int64_t end = Find(cells, (frame + 1) * positions, begin,
                             cuda::Min(begin + positions, cells.size));
    Strip<T, kSize> strip(problem.frames, item % strips);
    for (int64_t i = begin; i < end; i += cuda::kPacksInFlight) {
      int64_t places[cuda::kPacksInFlight];
#pragma unroll
      for (int k = 0; k < cuda::kPacksInFlight; ++k)
        places[k] = i + k < end ? i + k : -1;
      strip.Add(places);
    }
    strip.AddTo(frame);
  }
}

// Adds the terms of the cells that the lanes of a warp have found.
template <typename Strip>
__device__ __forceinline__ void AddFound(int64_t found, Strip& strip) {
  for (unsigned lanes = __ballot_sync(cuda::kAllLanes, found >= 0); lanes;) {
    int64_t places[cuda::kPacksInFlight];
#pragma unroll
    for (int k = 0; k < cuda::kPacksInFlight; ++k, lanes &= lanes - 1)
      places[k] = lanes ? cuda::Shuffle(found, __ffs(lanes) - 1) : -1;
    strip.Add(places);
  }
}

// A position has a cell in each of many frames, and a tile has few positions.
// So a block takes each position and strip, and each of its threads looks for
// the position in one frame.
template <typename T, int kSize>
__global__ void __launch_bounds__(cuda::kBlock) SumPositions(Problem problem) {
  constexpr int kWarps = cuda::Block::kWarps;
  const Cells& cells = problem.cells;
  const int64_t time = problem.sizes.time, positions = problem.sizes.positions;
  const int64_t strips = Strip<T, kSize>::CountFor(problem.positions.features);
  const int warp = threadIdx.x / cuda::kWarp;
  for (int64_t item = blockIdx.x; item < problem.positions.rows * strips;
       item += gridDim.x) {
    const int64_t position = item / strips, u = position % positions;
    const int64_t low = (position - u) * time, high = low + time * positions;
    // Most rows lie outside the tile, and need no search.
    if (!IsBefore(cells, 0, high) || IsBefore(cells, cells.size - 1, low))
      continue;
    const int64_t begin = Find(cells, low, 0, cells.size);
    const int64_t end = Find(cells, high, begin, cells.size);
    if (begin == end || !cells.IsReal(begin) || !cells.IsReal(end - 1))
      continue;
    const int64_t last = problem.sizes.FrameOf(cells.indices[end - 1]);
    Strip<T, kSize> strip(problem.positions, item % strips);
    for (int64_t frame = problem.sizes.FrameOf(cells.indices[begin]) + warp;
         frame <= last; frame += cuda::kBlock) {
      const int64_t cell = (frame + cuda::Lane() * kWarps) * positions + u;
      const int64_t i = Find(cells, cell, begin, end);
      AddFound(i < end && cells.indices[i] == cell ? i : -1, strip);
    }
    float* const of_thread = cuda::SharedMemory<float>() + threadIdx.x;
#pragma unroll
    for (int j = 0; j < kSize; ++j) of_thread[j * cuda::kBlock] = strip.sums[j];
    __syncthreads();
    for (int w = 1; warp == 0 && w < kWarps; ++w) {
#pragma unroll
      for (int j = 0; j < kSize; ++j)
        strip.sums[j] += of_thread[j * cuda::kBlock + w * cuda::kWarp];
    }
    if (warp == 0) strip.AddTo(position);
    __syncthreads();  // The next item overwrites what this one reads.
  }
}

}  // namespace seqops::transducer::tile::grad

#endif  // TF_OPS_OPS_TRANSDUCER_TILE_GPU_SUMS_CU_H_
