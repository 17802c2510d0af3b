// The GPU's side of the checks in ../inputs.h.

#ifndef TF_OPS_OPS_CTC_COMMON_GPU_CHECK_CU_H_
#define TF_OPS_OPS_CTC_COMMON_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/ops/labelled/gpu/rules.cu.h"

namespace seqops::ctc {

template <typename... Rules>
Status QueueFrameCheckWith(FrameProblem& problem, cuda::ValueCheck& check,
                           const Rules&... others) {
  check.SpareCopyOf(kLogits);
  SEQOPS_RETURN_IF_ERROR(
      check.Require(cuda::LengthsFit{problem.frames.lengths,
                                     problem.logits.batch, problem.frames.time},
                    others...));
  return check.RefuseProbabilities(problem.used_frames(),
                                   problem.refuse_probabilities);
}

inline Status QueueFrameCheck(FrameProblem& problem, cuda::ValueCheck& check) {
  return QueueFrameCheckWith(problem, check);
}

inline Status QueueLabelCheck(LabelProblem& problem, cuda::ValueCheck& check) {
  return QueueFrameCheckWith(
      problem, check, LabelsAreValid{problem.labels, problem.logits.batch});
}

}  // namespace seqops::ctc

#endif  // TF_OPS_OPS_CTC_COMMON_GPU_CHECK_CU_H_
