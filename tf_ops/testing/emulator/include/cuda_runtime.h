// Stands in for CUDA's header of this name: the part of CUDA C++ that the
// kernels use, on top of the emulator.

#ifndef TF_OPS_TESTING_EMULATOR_INCLUDE_CUDA_RUNTIME_H_
#define TF_OPS_TESTING_EMULATOR_INCLUDE_CUDA_RUNTIME_H_

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tf_ops/core/check.h"
#include "tf_ops/core/hash.h"
#include "tf_ops/core/scalars.h"
#include "tf_ops/testing/emulator/emulator.h"
#include "tf_ops/testing/emulator/stream.h"

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx (::seqops::emulator::position.thread)
#define blockIdx (::seqops::emulator::position.block)
#define blockDim (::seqops::emulator::position.threads)
#define gridDim (::seqops::emulator::position.blocks)

namespace seqops {

using emulator::Site;

struct dim3 {
  unsigned x;
  explicit dim3(unsigned x) : x(x) {}
};

using cudaStream_t = void*;
// The default stream, by a name that no kernel can use by forgetting its own.
#define cudaStreamLegacy reinterpret_cast<cudaStream_t>(1)
enum cudaError_t { cudaSuccess, cudaErrorUnknown };

inline thread_local std::string last_error;

inline const char* cudaGetErrorString(cudaError_t) {
  return last_error.c_str();
}

// `use(stream)` returns what went wrong, or nothing.
template <typename Use>
cudaError_t OnStream(cudaStream_t stream, Use use) {
  last_error =
      stream == emulator::TheStream() || stream == cudaStreamLegacy
          ? use(*emulator::TheStream())
          : "it was not queued on the stream that the kernel was given.";
  return last_error.empty() ? cudaSuccess : cudaErrorUnknown;
}

template <typename... Parameters, size_t... kIndices>
std::tuple<Parameters...> CopyArguments(void** arguments,
                                        std::index_sequence<kIndices...>) {
  return {*static_cast<Parameters*>(arguments[kIndices])...};
}

template <typename... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 blocks,
                             dim3 threads, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const auto copies = CopyArguments<Parameters...>(
      arguments, std::index_sequence_for<Parameters...>());
  const bool* alarm = nullptr;
  const auto find_alarm = [&]([[maybe_unused]] const auto& argument) {
    if constexpr (std::is_same_v<decltype(argument), bool* const&>) {
      if (emulator::IsPinned(argument)) alarm = argument;
    }
  };
  std::apply([&](const auto&... all) { (find_alarm(all), ...); }, copies);
  const auto run = [=] {
    return emulator::Launch(blocks.x, threads.x, shared_bytes,
                            [&] { std::apply(kernel, copies); });
  };
  return OnStream(stream, [&](auto& ours) { return ours.Queue(run, alarm); });
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return OnStream(stream, [](auto& ours) { return ours.WaitFor(ours.end()); });
}

// CUDA too may wait for the stream, if the host's memory is not pinned.
enum cudaMemcpyKind { cudaMemcpyDefault };
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                                   cudaMemcpyKind, cudaStream_t stream) {
  const cudaError_t code = cudaStreamSynchronize(stream);
  std::memcpy(to, from, bytes);
  return code;
}

inline constexpr unsigned cudaHostAllocPortable = 1, cudaHostAllocMapped = 2;
inline cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  *memory = emulator::AllocatePinned(bytes);
  return cudaSuccess;
}

// An event is a position in the thread's stream. As in CUDA, a wait for one
// that was never recorded ends at once.
using cudaEvent_t = int64_t*;
inline constexpr unsigned cudaEventDisableTiming = 2;
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new int64_t(0);
  return cudaSuccess;
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return OnStream(stream, [&](auto& ours) {
    *event = ours.end();
    return std::string();
  });
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return OnStream(emulator::TheStream(),
                  [&](auto& ours) { return ours.WaitFor(*event); });
}

enum cudaStreamCaptureStatus {
  cudaStreamCaptureStatusNone,
  cudaStreamCaptureStatusActive
};
inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                         cudaStreamCaptureStatus* status) {
  *status = emulator::TheStream()->capturing ? cudaStreamCaptureStatusActive
                                             : cudaStreamCaptureStatusNone;
  return OnStream(stream, [](auto&) { return std::string(); });
}

// No capture here affects another thread, so the mode has no effect.
enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed };
inline cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {
  return cudaSuccess;
}

inline void __syncthreads(Site site = Site::Here()) { MeetBlock(false, site); }

inline int __syncthreads_or(int flag, Site site = Site::Here()) {
  return MeetBlock(flag, site);
}

inline int __shfl_sync(unsigned mask, int value, int lane,
                       Site site = Site::Here()) {
  return MeetWarp(mask, value, site)[lane & 31];
}

inline unsigned __ballot_sync(unsigned mask, int flag,
                              Site site = Site::Here()) {
  const int* flags = MeetWarp(mask, flag, site);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane)
    bits |= unsigned{flags[lane] != 0} << lane;
  return bits;
}

// Only one fibre runs at a time.
inline void atomicOr(unsigned* word, unsigned bits) { *word |= bits; }
inline void atomicMin(int* word, int value) { *word = std::min(*word, value); }
inline int atomicCAS(int* word, int expected, int value) {
  const int old = *word;
  if (old == expected) *word = value;
  return old;
}

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

// A GPU faults on a misaligned access.
template <typename T>
T __ldg(const T* from) {
  SEQOPS_CHECK(reinterpret_cast<uintptr_t>(from) % sizeof(T) == 0);
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}
inline void __stwb(uint4* to, uint4 value) {
  SEQOPS_CHECK(reinterpret_cast<uintptr_t>(to) % sizeof(uint4) == 0);
  std::memcpy(to, &value, sizeof(uint4));
}

// A GPU's is an approximation, within two units in the last place. So that no
// test relies on the host's better one, this moves two results in three by one
// unit, as their argument's bits decide. Powers of two stay exact.
inline float exp2f(float x) {
  const float rounded = std::exp2(x);
  if (!std::isnormal(rounded) || x == std::floor(x))
    return rounded < FLT_MIN ? 0 : rounded;
  const int error = Mix(0, BitCast<uint32_t>(x)) % 3 - 1;
  return BitCast<float>(BitCast<int>(rounded) + error);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) >> (shift & 31);
}

inline int __double2hiint(double x) { return BitCast<uint64_t>(x) >> 32; }
inline int __double2loint(double x) { return BitCast<uint64_t>(x); }
inline double __hiloint2double(unsigned high, unsigned low) {
  return BitCast<double>(uint64_t{high} << 32 | low);
}

// Rounds to a 16-bit float with this many bits of fraction.
inline uint16_t RoundToBits(float value, int precision) {
  const int top = (1 << (15 - precision)) - 1, bias = top / 2;
  const int sign = std::signbit(value) << 15, infinity = top << precision;
  if (std::isnan(value)) return 0x7fff;
  if (std::isinf(value)) return sign | infinity;
  const int exponent =
      value == 0 ? 1 - bias : std::max(std::ilogb(value), 1 - bias);
  const int steps =
      std::lrint(std::ldexp(double{std::abs(value)}, precision - exponent));
  return sign |
         std::min(((exponent + bias - 1) << precision) + steps, infinity);
}

inline uint16_t __float2half_rn(float value) { return RoundToBits(value, 10); }
inline uint16_t __float2bfloat16_rn(float value) {
  return RoundToBits(value, 7);
}
inline uint16_t __half_as_ushort(uint16_t bits) { return bits; }
inline uint16_t __bfloat16_as_ushort(uint16_t bits) { return bits; }

}  // namespace seqops

#endif  // TF_OPS_TESTING_EMULATOR_INCLUDE_CUDA_RUNTIME_H_
