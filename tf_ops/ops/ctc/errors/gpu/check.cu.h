// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_CTC_ERRORS_GPU_CHECK_CU_H_
#define TF_OPS_OPS_CTC_ERRORS_GPU_CHECK_CU_H_

#include <cstdint>

#include "tf_ops/ops/ctc/common/gpu/check.cu.h"
#include "tf_ops/ops/ctc/errors/op.h"

namespace seqops::ctc::errors {

struct SpellingsFit {
  SEQOPS_HOST_DEVICE int64_t threads() const { return problem.limit_count; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(threads(),
                         [&](int64_t c) { return !problem.SpellingFits(c); });
  }

  Problem problem;
};

inline Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  return QueueFrameCheckWith(
      problem, check, LabelsAreValid{problem.labels, problem.logits.batch},
      SpellingsFit{problem});
}

}  // namespace seqops::ctc::errors

#endif  // TF_OPS_OPS_CTC_ERRORS_GPU_CHECK_CU_H_
