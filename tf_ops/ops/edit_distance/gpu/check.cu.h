// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_EDIT_DISTANCE_GPU_CHECK_CU_H_
#define TF_OPS_OPS_EDIT_DISTANCE_GPU_CHECK_CU_H_

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/edit_distance/op.h"

namespace seqops::edit_distance {

struct SpellingsFit {
  SEQOPS_HOST_DEVICE int64_t threads() const { return spellings.classes; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(threads(),
                         [&](int64_t c) { return !spellings.Fits(c); });
  }

  Spellings spellings;
};

struct TokensAreClasses {
  SEQOPS_HOST_DEVICE int64_t threads() const {
    return spellings.present ? side.ragged.rows.bound * side.width() : 0;
  }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(threads(), [&](int64_t i) {
      return side.IsUnknown(i / side.width(), i % side.width(),
                            spellings.classes);
    });
  }

  Side side;
  Spellings spellings;
};

inline Status QueueCheck(const Problem& problem, cuda::ValueCheck& check) {
  const auto lengths_fit = [&](const Side& side) {
    return cuda::LengthsFit{side.lengths, problem.batch, side.ragged.values};
  };
  return check.Require(lengths_fit(problem.hypotheses),
                       lengths_fit(problem.references),
                       cuda::RaggedRowsFit{problem.hypotheses.ragged},
                       cuda::RaggedRowsFit{problem.references.ragged},
                       SpellingsFit{problem.spellings},
                       TokensAreClasses{problem.hypotheses, problem.spellings},
                       TokensAreClasses{problem.references, problem.spellings});
}

}  // namespace seqops::edit_distance

#endif  // TF_OPS_OPS_EDIT_DISTANCE_GPU_CHECK_CU_H_
