// The edit distance on a GPU, for the ops that build on it.

#ifndef TF_OPS_OPS_EDIT_DISTANCE_GPU_KERNEL_CU_H_
#define TF_OPS_OPS_EDIT_DISTANCE_GPU_KERNEL_CU_H_

#include <cstdint>

#include "tf_ops/core/kernel.h"
#include "tf_ops/ops/edit_distance/op.h"

namespace seqops::edit_distance {

// The arrays of both structs have the layout of a side's tokens, so a row's
// part of each starts at Side::Begin.
struct SideScratch {
  SideScratch(const Side& side, int64_t batch, Workspace& workspace)
      : count(side.is_ragged() ? side.width() : batch * side.width()),
        tokens(workspace.Take<int64_t>(count).data()),
        starts(workspace.Take<int>(count).data()),
        rows_fit(workspace.Take<bool>(side.is_ragged()).data()) {}

  int64_t count;
  int64_t* tokens;  // Without padding.
  int* starts;      // Where each unit starts in `tokens`.
  bool* rows_fit;
};

// It reads only the problem's sizes, so the tokens need not exist yet.
struct GpuScratch {
  GpuScratch(const Problem& problem, Workspace& workspace)
      : hypotheses(problem.hypotheses, problem.batch, workspace),
        references(problem.references, problem.batch, workspace),
        ids(workspace.Take<uint16_t>(hypotheses.count).data()),
        changes(workspace.Take<uint16_t>(hypotheses.count).data()) {}

  SideScratch hypotheses, references;
  uint16_t* ids;      // Of the hypotheses' units.
  uint16_t* changes;  // In the last row of the table that has been swept.
};

// A row with a bad length gets -1 in both outputs, and with a bad limit all do.
Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream);

}  // namespace seqops::edit_distance

#endif  // TF_OPS_OPS_EDIT_DISTANCE_GPU_KERNEL_CU_H_
