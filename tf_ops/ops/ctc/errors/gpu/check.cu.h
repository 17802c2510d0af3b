// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_CTC_ERRORS_GPU_CHECK_CU_H_
#define TF_OPS_OPS_CTC_ERRORS_GPU_CHECK_CU_H_

#include "tf_ops/ops/ctc/common/gpu/check.cu.h"
#include "tf_ops/ops/ctc/errors/op.h"
#include "tf_ops/ops/edit_distance/gpu/check.cu.h"

namespace seqops::ctc::errors {

inline Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  return QueueFrameCheckWith(
      problem, check, LabelsAreValid{problem.labels, problem.logits.batch},
      edit_distance::SpellingsFit{problem.spellings});
}

}  // namespace seqops::ctc::errors

#endif  // TF_OPS_OPS_CTC_ERRORS_GPU_CHECK_CU_H_
