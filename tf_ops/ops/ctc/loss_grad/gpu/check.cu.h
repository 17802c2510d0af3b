// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_CTC_LOSS_GRAD_GPU_CHECK_CU_H_
#define TF_OPS_OPS_CTC_LOSS_GRAD_GPU_CHECK_CU_H_

#include <cstdint>

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/ctc/loss_grad/op.h"

namespace seqops::ctc::loss_grad {

struct ClassesAscend {
  SEQOPS_HOST_DEVICE int64_t threads() const {
    return problem.logits.batch * problem.columns;
  }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(threads(), [&](int64_t i) {
      return !problem.ClassFits(i / problem.columns, i % problem.columns);
    });
  }

  Problem problem;
};

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  if (problem.already_checked) return {};
  check.SpareCopyOf(kLogits);
  return check.Require(ClassesAscend{problem});
}

}  // namespace seqops::ctc::loss_grad

#endif  // TF_OPS_OPS_CTC_LOSS_GRAD_GPU_CHECK_CU_H_
