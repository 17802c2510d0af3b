// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_BEAM_STEP_GPU_CHECK_CU_H_
#define TF_OPS_OPS_BEAM_STEP_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/beam_step/op.h"

namespace seqops::beam_step {

inline Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  if (problem.defer_refusal) return {};
  check.SpareCopyOf(kLogits);
  return check.RefuseProbabilities(FreeBeams(problem),
                                   problem.refuse_probabilities);
}

}  // namespace seqops::beam_step

#endif  // TF_OPS_OPS_BEAM_STEP_GPU_CHECK_CU_H_
