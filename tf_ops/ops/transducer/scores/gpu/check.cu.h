// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_TRANSDUCER_SCORES_GPU_CHECK_CU_H_
#define TF_OPS_OPS_TRANSDUCER_SCORES_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/transducer/common/gpu/rules.cu.h"
#include "tf_ops/ops/transducer/scores/op.h"

namespace seqops::transducer::scores {

inline Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kLogits);
  SEQOPS_RETURN_IF_ERROR(check.Require(TargetsAreClasses{
      problem.targets, problem.grid.batch, problem.logits.classes}));
  return check.RefuseProbabilities(problem.used_cells(),
                                   problem.refuse_probabilities);
}

}  // namespace seqops::transducer::scores

#endif  // TF_OPS_OPS_TRANSDUCER_SCORES_GPU_CHECK_CU_H_
