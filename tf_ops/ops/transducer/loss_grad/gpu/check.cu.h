// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_TRANSDUCER_LOSS_GRAD_GPU_CHECK_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LOSS_GRAD_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/transducer/common/gpu/rules.cu.h"
#include "tf_ops/ops/transducer/loss_grad/op.h"

namespace seqops::transducer::loss_grad {

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  if (problem.already_checked) return {};
  check.SpareCopyOf(kLogits);
  return check.Require(TargetsAreClasses{problem.targets,
                                         problem.batch * problem.positions,
                                         problem.logits.classes});
}

}  // namespace seqops::transducer::loss_grad

#endif  // TF_OPS_OPS_TRANSDUCER_LOSS_GRAD_GPU_CHECK_CU_H_
