// Loads and stores floats of any type in packs of 16 bytes, which is the most
// that a thread can move in one instruction.

#ifndef TF_OPS_CUDA_PACKS_CU_H_
#define TF_OPS_CUDA_PACKS_CU_H_

#include <cstdint>

#include "tf_ops/cuda/device.cu.h"

namespace seqops::cuda {

inline constexpr int kPackBytes = 16;
// A thread starts this many loads before it uses the first.
inline constexpr int kPacksInFlight = 4;

template <typename T>
inline constexpr int kPackSize = kPackBytes / sizeof(T);

// The largest pack for runs of this many elements that lie end to end.
template <typename T>
constexpr int PackSizeFor(int64_t count) {
  return count % kPackSize<T> == 0 ? kPackSize<T> : 1;
}

// One element, or kPackSize of them at an aligned address.
template <typename T, int kCount>
struct Pack {
  static constexpr int kSize = kCount;

  static __device__ __forceinline__ Pack Load(const T* from) {
    if constexpr (kCount == 1) {
      return {{*from}};
    } else {
      return BitCast<Pack>(__ldg(reinterpret_cast<const uint4*>(from)));
    }
  }

  static __device__ __forceinline__ Pack<float, kCount> Widen(uint4 bits) {
    const Pack pack = BitCast<Pack>(bits);
    Pack<float, kCount> floats;
#pragma unroll
    for (int i = 0; i < kCount; ++i) floats.at[i] = pack.Get(i);
    return floats;
  }

  __device__ __forceinline__ void Store(T* to) const {
    if constexpr (kCount == 1) {
      *to = at[0];
    } else {
      // The compiler may split a plain assignment into four stores.
      __stwb(reinterpret_cast<uint4*>(to), BitCast<uint4>(*this));
    }
  }

  __device__ __forceinline__ float Get(int i) const { return ToFloat(at[i]); }
  __device__ __forceinline__ void Set(int i, float value) {
    at[i] = FromFloat<T>(value);
  }

  T at[kCount];
};

SEQOPS_HOST_DEVICE inline int Misalignment(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % kPackBytes;
}

// Divides `count` elements among the threads of a team, each of which calls
// `visit(index, pack)` for its own. With `whole_packs`, only the unaligned ends
// come in packs of one element; without it, all do. Without kLoad the packs
// hold zeros, and `from` only gives the alignment.
//
// Which thread gets an element depends on its address, so this is for stores.
// A sum takes ForEachPackInOrder.
template <typename Team, bool kLoad = true, typename T, typename Visit>
__device__ __forceinline__ void ForEachPack(const T* from, int count,
                                            bool whole_packs, Visit visit,
                                            Team team = {}) {
  constexpr int kSize = kPackSize<T>;
  const int to_aligned =
      (kPackBytes - Misalignment(from)) % kPackBytes / sizeof(T);
  const int head = whole_packs ? Min(to_aligned, count) : count;
  const int packs = (count - head) / kSize;
  const int body = packs * kSize;

#pragma unroll 1
  for (int first = team.rank(); first < packs;
       first += kPacksInFlight * team.size()) {
    // As whole words, which need no work until they are used.
    uint4 loaded[kPacksInFlight] = {};
#pragma unroll
    for (int i = 0; i < kPacksInFlight; ++i) {
      const int p = first + i * team.size();
      if (kLoad && p < packs)
        loaded[i] = __ldg(reinterpret_cast<const uint4*>(from + head) + p);
    }
#pragma unroll
    for (int i = 0; i < kPacksInFlight; ++i) {
      const int p = first + i * team.size();
      if (p < packs)
        visit(head + p * kSize, BitCast<Pack<T, kSize>>(loaded[i]));
    }
  }
#pragma unroll 1
  for (int64_t i = team.rank(); i < count - body; i += team.size()) {
    const int index = i < head ? i : i + body;
    visit(index, kLoad ? Pack<T, 1>::Load(from + index) : Pack<T, 1>{});
  }
}

template <typename Team, typename T>
__device__ __forceinline__ void Fill(T* to, int count, float value,
                                     Team team = {}) {
  const auto store = [&](int c, auto pack) {
#pragma unroll
    for (int j = 0; j < decltype(pack)::kSize; ++j) pack.Set(j, value);
    pack.Store(to + c);
  };
  ForEachPack<Team, /*kLoad=*/false>(to, count, true, store, team);
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_PACKS_CU_H_
