// The rules of the transducer's ops, on a GPU.

#ifndef TF_OPS_OPS_TRANSDUCER_COMMON_GPU_RULES_CU_H_
#define TF_OPS_OPS_TRANSDUCER_COMMON_GPU_RULES_CU_H_

#include <cstdint>

#include "tf_ops/cuda/rules.cu.h"
#include "tf_ops/ops/transducer/common/cells.h"

namespace seqops::transducer {

// The rule of Logits::CheckTargets.
struct TargetsAreClasses {
  int64_t threads() const { return count; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(count,
                         [&](int64_t i) { return targets[i] >= classes; });
  }

  const int32_t* targets;
  int64_t count, classes;
};

// Each row's frames and labels are within the grid.
struct RowsFit {
  int64_t threads() const { return grid.batch; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(grid.batch,
                         [&](int64_t row) { return grid.IsBad(row); });
  }

  Grid grid;
};

inline cuda::LengthsFit DurationsFit(const int32_t* durations, int64_t count) {
  return {{/*present=*/true, /*is_int64=*/false, durations},
          count,
          {kLongestDuration, nullptr}};
}

}  // namespace seqops::transducer

#endif  // TF_OPS_OPS_TRANSDUCER_COMMON_GPU_RULES_CU_H_
