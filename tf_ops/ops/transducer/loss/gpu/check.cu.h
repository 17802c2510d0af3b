// The GPU's side of Problem::CheckValues.

#ifndef TF_OPS_OPS_TRANSDUCER_LOSS_GPU_CHECK_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LOSS_GPU_CHECK_CU_H_

#include <cstdint>
#include <vector>

#include "tf_ops/cuda/value_check.cu.h"
#include "tf_ops/ops/labelled/gpu/rules.cu.h"
#include "tf_ops/ops/transducer/common/gpu/rules.cu.h"
#include "tf_ops/ops/transducer/loss/op.h"

namespace seqops::transducer::loss {

// The CPU's kernel checks the logits once it knows the labels' sizes. Here no
// such kernel runs, so they are checked with the rest.
struct ProblemWithLogits : Problem {
  static ProblemWithLogits Read(const Call& call) {
    return {Problem::Read(call)};
  }
  Status CheckValues() const {
    SEQOPS_RETURN_IF_ERROR(Problem::CheckValues());
    std::vector<int64_t> sizes;
    for (int64_t row = 0; row < paths.grid.batch; ++row) {
      sizes.push_back(labels.Find(row).size);
    }
    return Scoring(sizes.data(), nullptr).CheckLogits();
  }
};

struct CheckScratch {
  CheckScratch(const Problem& problem, Workspace& workspace)
      : label_sizes(workspace.Take<int64_t>(problem.paths.grid.batch).data()) {}

  int64_t* label_sizes;
};

inline Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  const lattice::Problem& paths = problem.paths;
  int64_t* const sizes = CheckScratch(problem, check.workspace()).label_sizes;
  check.SpareCopyOf(kLogits);
  SEQOPS_RETURN_IF_ERROR(check.Require(
      DurationsFit(paths.durations, paths.duration_count), RowsFit{paths.grid},
      LabelsAreValid{problem.labels, paths.grid.batch, paths.grid.positions,
                     sizes}));
  return check.RefuseProbabilities(problem.Scoring(sizes, nullptr).used_cells(),
                                   problem.refuse_probabilities);
}

}  // namespace seqops::transducer::loss

#endif  // TF_OPS_OPS_TRANSDUCER_LOSS_GPU_CHECK_CU_H_
