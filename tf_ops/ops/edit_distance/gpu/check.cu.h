// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_EDIT_DISTANCE_GPU_CHECK_CU_H_
#define TF_OPS_OPS_EDIT_DISTANCE_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/edit_distance/op.h"

namespace seqops::edit_distance {

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  const auto lengths_fit = [&](const Side& side) {
    return cuda::LengthsFit{side.lengths, problem.batch, side.ragged.values};
  };
  return check.Require(lengths_fit(problem.hypotheses),
                       lengths_fit(problem.references),
                       cuda::RaggedRowsFit{problem.hypotheses.ragged},
                       cuda::RaggedRowsFit{problem.references.ragged});
}

}  // namespace seqops::edit_distance

#endif  // TF_OPS_OPS_EDIT_DISTANCE_GPU_CHECK_CU_H_
