// What every CUDA kernel builds on: launches, shared memory and conversions.

#ifndef TF_OPS_CUDA_DEVICE_CU_H_
#define TF_OPS_CUDA_DEVICE_CU_H_

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tf_ops/core/kernel.h"

namespace seqops::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;
// Threads in a block, unless a kernel says otherwise.
inline constexpr int kBlock = 256;

// The most blocks in a launch, which is several times what any GPU runs at
// once. Kernels loop over the rest of their work, so no input is too large for
// a grid.
inline constexpr int64_t kMaxBlocks = 8192;

struct Grid {
  int64_t blocks;
  int threads = kBlock;
  // At most 48 KiB, so that no function attribute is needed.
  int shared_bytes = 0;
};

// Queues `kernel` on `stream`. `name` is for the message if that fails.
// std::decay_t stops deduction from the arguments, so they convert to the
// kernel's own parameter types.
template <typename... Parameters>
Status Launch(const char* name, void (*kernel)(Parameters...), Grid grid,
              Stream stream, std::decay_t<Parameters>... arguments) {
  if (grid.blocks == 0) return {};
  const unsigned blocks = std::min(grid.blocks, kMaxBlocks);
  void* pointers[] = {&arguments...};
  const cudaError_t code =
      cudaLaunchKernel(kernel, dim3(blocks), dim3(grid.threads), pointers,
                       grid.shared_bytes, static_cast<cudaStream_t>(stream));
  if (code == cudaSuccess) return {};
  return Status::Internal("The CUDA kernel ", name,
                          " failed: ", cudaGetErrorString(code));
}

// Calls `visit(i)` for each i below `count`, with a thread for each. Its grid
// is {CeilDiv(count, kBlock)}.
template <typename Visit>
__device__ __forceinline__ void ForEachIndex(int64_t count, Visit visit) {
  for (int64_t i = int64_t{blockIdx.x} * kBlock + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * kBlock) {
    visit(i);
  }
}

// The block's Grid::shared_bytes. Kernels declare no shared memory of their
// own.
template <typename T>
__device__ __forceinline__ T* SharedMemory() {
  extern __shared__ uint4 shared_memory[];
  return reinterpret_cast<T*>(shared_memory);
}

// Unlike std::min and std::max these take values, since device code cannot bind
// a reference to a constant of the host.
template <typename T>
constexpr T Min(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

// Rounds to nearest even.
template <typename T>
__device__ __forceinline__ T FromFloat(float value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return {__half_as_ushort(__float2half_rn(value))};
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
  } else {
    return value;
  }
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_DEVICE_CU_H_
