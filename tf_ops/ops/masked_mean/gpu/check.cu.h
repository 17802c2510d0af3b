// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_MASKED_MEAN_GPU_CHECK_CU_H_
#define TF_OPS_OPS_MASKED_MEAN_GPU_CHECK_CU_H_

#include <cstdint>
#include <type_traits>

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/masked_mean/op.h"

namespace seqops::masked_mean {

template <typename T>
struct WeightsAreValid {
  int64_t threads() const { return count; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(
        count, [&](int64_t i) { return !IsValidWeight(ToWeight(weights[i])); });
  }

  const T* weights;
  int64_t count;
};

// Any mask of booleans or integers is valid, so with one the host does not
// wait.
inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(problem.forward ? kInputs : kGradMean);
  if (!problem.has_mask) {
    return check.Require(
        cuda::LengthsFit{problem.lengths, problem.batch, problem.step_extent});
  }
  return VisitMaskType(problem.mask_dtype, [&](auto type) {
    using T = decltype(type);
    if constexpr (std::is_integral_v<T>) {
      return Status();
    } else {
      return check.Require(
          WeightsAreValid<T>{static_cast<const T*>(problem.mask),
                             problem.batch * problem.mask_row_size()});
    }
  });
}

}  // namespace seqops::masked_mean

#endif  // TF_OPS_OPS_MASKED_MEAN_GPU_CHECK_CU_H_
