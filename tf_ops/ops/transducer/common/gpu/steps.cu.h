// What the ops share that are only steps of the joint and the simple loss.

#ifndef TF_OPS_OPS_TRANSDUCER_COMMON_GPU_STEPS_CU_H_
#define TF_OPS_OPS_TRANSDUCER_COMMON_GPU_STEPS_CU_H_

#include <cstdint>

#include "tf_ops/cuda/value_check.cu.h"

namespace seqops::transducer {

// The check of an op that refuses no value, and so never waits for the GPU.
template <typename Problem>
Status CheckNothing(const Problem&, cuda::ValueCheck&) {
  return {};
}

// The grid of a kernel that uses cuda::ForEachIndex.
inline cuda::Grid ThreadsFor(int64_t count) {
  return {CeilDiv(count, cuda::kBlock)};
}

}  // namespace seqops::transducer

#endif  // TF_OPS_OPS_TRANSDUCER_COMMON_GPU_STEPS_CU_H_
