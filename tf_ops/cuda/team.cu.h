// A team is the threads that work on one item together: some lanes of a warp, a
// warp, or a block of kBlock threads. All of a team's threads must make each
// call here. Sums are taken in a fixed order, so they repeat to the bit.

#ifndef TF_OPS_CUDA_TEAM_CU_H_
#define TF_OPS_CUDA_TEAM_CU_H_

#include <cstdint>

#include "tf_ops/cuda/device.cu.h"

namespace seqops::cuda {

__device__ __forceinline__ int Lane() { return threadIdx.x % kWarp; }

// Returns the value of lane `source`.
template <typename T>
__device__ __forceinline__ T Shuffle(T value, int source) {
  static_assert(sizeof(T) % sizeof(int) == 0);
  struct Words {
    int at[sizeof(T) / sizeof(int)];
  };
  Words words = BitCast<Words>(value);
#pragma unroll
  for (int& word : words.at) word = __shfl_sync(kAllLanes, word, source);
  return BitCast<T>(words);
}

struct Add {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Least {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return Min(a, b);
  }
};

struct Greatest {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return Max(a, b);
  }
};

template <int kThreads>
struct Team {
  static_assert(kThreads == kWarp || kThreads == kBlock);
  static constexpr int kSize = kThreads;
  static constexpr int kWarps = kThreads / kWarp;

  static Grid GridFor(int64_t items) {
    return {CeilDiv(items, kBlock / kThreads), kBlock,
            kWarps > 1 ? kWarps * int{sizeof(double)} : 0};
  }

  // A team's items are first(), first() + stride(), and so on.
  static __device__ __forceinline__ int64_t first() {
    return blockIdx.x * (kBlock / kThreads) + threadIdx.x / kThreads;
  }
  static __device__ __forceinline__ int64_t stride() {
    return gridDim.x * (kBlock / kThreads);
  }

  static constexpr int size() { return kThreads; }
  static __device__ __forceinline__ int rank() {
    return threadIdx.x % kThreads;
  }

  // Every thread gets the same bits, since `combine` is commutative.
  template <typename T, typename Combine>
  static __device__ __forceinline__ T Reduce(T value, Combine combine) {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      value = combine(value, Shuffle(value, Lane() ^ distance));
    }
    if constexpr (kWarps > 1) {
      T* of_warp = SharedMemory<T>();
      if (Lane() == 0) of_warp[threadIdx.x / kWarp] = value;
      __syncthreads();
      value = of_warp[0];
#pragma unroll
      for (int w = 1; w < kWarps; ++w) value = combine(value, of_warp[w]);
      __syncthreads();  // The next call overwrites what this one reads.
    }
    return value;
  }

  static __device__ __forceinline__ bool Any(bool flag) {
    return kWarps > 1 ? __syncthreads_or(flag) : __ballot_sync(kAllLanes, flag);
  }

  // Returns `total` plus the values of lower ranks, then adds all to `total`.
  static __device__ __forceinline__ int Scan(int value, int& total) {
    int inclusive = value;
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const int lower = Shuffle(inclusive, Max(Lane() - distance, 0));
      if (Lane() >= distance) inclusive += lower;
    }
    int before = total + inclusive - value;
    if constexpr (kWarps > 1) {
      int* of_warp = SharedMemory<int>();
      const int warp = threadIdx.x / kWarp;
      if (Lane() == kWarp - 1) of_warp[warp] = inclusive;
      __syncthreads();
#pragma unroll
      for (int w = 0; w < kWarps; ++w) {
        before += w < warp ? of_warp[w] : 0;
        total += of_warp[w];
      }
      __syncthreads();  // The next call overwrites what this one reads.
    } else {
      total += Shuffle(inclusive, kWarp - 1);
    }
    return before;
  }
};

using Warp = Team<kWarp>;
using Block = Team<kBlock>;

// One of several equal teams in a warp. They share its shuffles, so the whole
// warp must make each call.
class Lanes {
 public:
  // The least power of two that gives this many, or else the whole warp.
  explicit Lanes(int64_t wanted) {
    while (size_ < kWarp && size_ < wanted) size_ *= 2;
  }

  SEQOPS_HOST_DEVICE int size() const { return size_; }
  __device__ __forceinline__ int rank() const { return Lane() & (size_ - 1); }

  template <typename T, typename Combine>
  __device__ __forceinline__ T Reduce(T value, Combine combine) const {
#pragma unroll 1
    for (int distance = size_ / 2; distance > 0; distance >>= 1) {
      value = combine(value, Shuffle(value, Lane() ^ distance));
    }
    return value;
  }

  __device__ __forceinline__ bool Any(bool flag) const {
    const unsigned own = kAllLanes >> (kWarp - size_) << (Lane() - rank());
    return __ballot_sync(kAllLanes, flag) & own;
  }

 private:
  int size_ = 1;
};

// A warp can load an item of up to this many elements in a few rounds.
inline constexpr int64_t kMostForWarp = 8192;

// Calls `function` with the team that suits items of this many elements.
template <typename Function>
Status VisitTeam(int64_t elements, Function function) {
  return elements <= kMostForWarp ? function(Warp{}) : function(Block{});
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_TEAM_CU_H_
