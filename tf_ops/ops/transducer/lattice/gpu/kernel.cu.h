// The lattice on a GPU, for the ops that build on it.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_KERNEL_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_KERNEL_CU_H_

#include "tf_ops/core/kernel.h"
#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::lattice {

struct GpuScratch {
  GpuScratch(const Problem& problem, Workspace& workspace)
      : to_end(workspace.Take<double>(problem.grid.cells()).data()),
        from_start(workspace
                       .Take<double>(
                           problem.save_for_gradient ? problem.grid.cells() : 0)
                       .data()),
        totals(workspace.Take<double>(problem.grid.batch).data()) {}

  // [B, T, V] The log-weights of the paths from each cell to the end, and from
  // the start to it.
  double* to_end;
  double* from_start;
  // [B] That of a row's whole paths: NaN if a score is invalid, and -inf if the
  // row is bad.
  double* totals;
};

Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream);

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_KERNEL_CU_H_
