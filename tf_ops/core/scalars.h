// The narrow float types, one value at a time, on the host and on a GPU. Loops
// over large arrays on the host use simd/floats-inl.h.

#ifndef TF_OPS_CORE_SCALARS_H_
#define TF_OPS_CORE_SCALARS_H_

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define SEQOPS_HOST_DEVICE __host__ __device__
#else
#define SEQOPS_HOST_DEVICE
#endif

namespace seqops {

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

template <typename To, typename From>
SEQOPS_HOST_DEVICE To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(to));
  return to;
}

// These conversions are exact.

SEQOPS_HOST_DEVICE inline float ToFloat(float value) { return value; }

SEQOPS_HOST_DEVICE inline float ToFloat(BFloat16 value) {
  return BitCast<float>(uint32_t{value.bits} << 16);
}

SEQOPS_HOST_DEVICE inline float ToFloat(Float16 value) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(value.bits));
#else
  const uint32_t bits = value.bits & 0x7fff;
  // The bits move into place, and the exponent gets float32's bias.
  const uint32_t rebias = (bits < 0x7c00 ? 127 - 15 : 255 - 31) << 23;
  const uint32_t magnitude =
      bits < 0x400 ? BitCast<uint32_t>(bits * 0x1p-24f) : (bits << 13) + rebias;
  return BitCast<float>(magnitude | (value.bits & 0x8000u) << 16);
#endif
}

}  // namespace seqops

#endif  // TF_OPS_CORE_SCALARS_H_
