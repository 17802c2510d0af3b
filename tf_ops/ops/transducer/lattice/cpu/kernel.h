// The lattice on the CPU, for the ops that build on it.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_CPU_KERNEL_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_CPU_KERNEL_H_

#include "tf_ops/core/host/row_queue.h"
#include "tf_ops/core/kernel.h"
#include "tf_ops/ops/transducer/common/cpu/workers.h"
#include "tf_ops/ops/transducer/lattice/cpu/diagonals.h"

namespace seqops::transducer::lattice {

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : rows(problem, problem.grid.batch,
             WorkersFor(kCostOfCell * problem.grid.cells(), threads),
             workspace) {}

  RowQueue<RowScratch> rows;
};

void Compute(const Problem& problem, Scratch& scratch, ThreadPool& pool);

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_CPU_KERNEL_H_
