// Reads floats for a sum whose bits do not depend on their address.

#ifndef TF_OPS_CUDA_ORDERED_PACKS_CU_H_
#define TF_OPS_CUDA_ORDERED_PACKS_CU_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/cuda/packs.cu.h"

namespace seqops::cuda {

// Loads 16 bytes from an address that is aligned for a Word.
template <typename Word>
__device__ __forceinline__ uint4 LoadWords(const void* from) {
  constexpr int kWords = kPackBytes / sizeof(Word);
  Pack<Word, kWords> words;
#pragma unroll
  for (int i = 0; i < kWords; ++i)
    words.at[i] = __ldg(static_cast<const Word*>(from) + i);
  return BitCast<uint4>(words);
}

// The same from any even address, in five loads where halves would take eight.
// If the address lies in the middle of a word, the last half is loaded into the
// first place, and all are then rotated by one.
__device__ __forceinline__ uint4 LoadHalves(const void* from) {
  const uint16_t* halves = static_cast<const uint16_t*>(from);
  const int odd = reinterpret_cast<uintptr_t>(from) / 2 % 2;
  const unsigned* rest = reinterpret_cast<const unsigned*>(halves + 2 - odd);
  const unsigned x = __ldg(halves + 7 * odd) | unsigned{__ldg(halves + 1 - odd)}
                                                   << 16;
  const unsigned y = __ldg(rest), z = __ldg(rest + 1), w = __ldg(rest + 2);
  return {__funnelshift_r(x, y, 16 * odd), __funnelshift_r(y, z, 16 * odd),
          __funnelshift_r(z, w, 16 * odd), __funnelshift_r(w, x, 16 * odd)};
}

// Loads fewer elements than fill a pack, and pads them with -inf.
template <typename T>
__device__ __forceinline__ uint4 LoadFew(const T* from, int count) {
  Pack<T, kPackSize<T>> pack;
#pragma unroll
  for (int i = 0; i < kPackSize<T>; ++i)
    pack.at[i] = i < count ? from[i] : FromFloat<T>(-INFINITY);
  return BitCast<uint4>(pack);
}

// Divides `count` elements among the threads of a team, each of which calls
// `visit(index, floats)` for its own packs, in rising order. Unlike in
// ForEachPack, packs are counted from the first element, so the address decides
// only how wide the loads are.
//
// The last pack may overlap the one before it, or be longer than all elements.
// Its surplus places hold -inf, which no maximum or softmax notices.
template <typename Team, int kLoads = kPacksInFlight, typename T,
          typename Visit>
__device__ __forceinline__ void ForEachPackInOrder(const T* from, int count,
                                                   Visit visit,
                                                   Team team = {}) {
  constexpr int kSize = kPackSize<T>;
  const int packs = CeilDiv(count, kSize), last = Max(count - kSize, 0);
  const auto start = [&](int p) { return Min<unsigned>(p * 1u * kSize, last); };
  const int misalignment = Misalignment(from) | Misalignment(from + last);

#pragma unroll 1
  for (int first = team.rank(); first < packs; first += kLoads * team.size()) {
    // Past the end it loads the last pack again, as a branch would keep the
    // loads from overlapping.
    uint4 loaded[kLoads] = {};
    const auto load_with = [&](auto load) {
#pragma unroll
      for (int i = 0; i < kLoads; ++i)
        loaded[i] = load(from + start(first + i * team.size()));
    };
    if (count < kSize) {
      loaded[0] = LoadFew(from, count);
    } else if (misalignment == 0) {
      load_with([](const T* at) { return LoadWords<uint4>(at); });
    } else if (misalignment == 8) {
      load_with([](const T* at) { return LoadWords<uint2>(at); });
    } else if (sizeof(T) == 4 || misalignment % 4 == 0) {
      load_with([](const T* at) { return LoadWords<unsigned>(at); });
    } else {
      load_with([](const T* at) { return LoadHalves(at); });
    }

#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int p = first + i * team.size();
      if (p >= packs) break;
      Pack<float, kSize> floats = Pack<T, kSize>::Widen(loaded[i]);
      const int overlap = p * kSize - start(p);
      if (overlap > 0) {
#pragma unroll
        for (int j = 0; j < kSize - 1; ++j) {
          if (j < overlap) floats.at[j] = -INFINITY;
        }
      }
      visit(static_cast<int>(start(p)), floats);
    }
  }
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_ORDERED_PACKS_CU_H_
