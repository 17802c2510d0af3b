// The loss on a GPU.

#include "tf_ops/ops/transducer/lattice/gpu/kernel.cu.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/ops/transducer/grid/gpu/kernel.cu.h"
#include "tf_ops/ops/transducer/loss/gpu/check.cu.h"
#include "tf_ops/ops/transducer/loss/op.h"
#include "tf_ops/ops/transducer/scores/gpu/kernel.cu.h"

namespace seqops::transducer::loss {
namespace {

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : label_sizes(workspace.Take<int64_t>(problem.paths.grid.batch).data()),
        scores(workspace
                   .Take<double>(problem.paths.grid.cells() *
                                 problem.logits.columns())
                   .data()),
        of_lattice(problem.paths, workspace),
        probabilities(problem.refuse_probabilities, workspace) {}

  int64_t* label_sizes;  // [B] -1 makes the row bad.
  double* scores;
  lattice::GpuScratch of_lattice;
  cuda::ProbabilityCheck probabilities;
};

// A block for each row.
__global__ void __launch_bounds__(cuda::kBlock, 1)
    ListTargets(Problem problem, int64_t* label_sizes) {
  const Grid& cells = problem.paths.grid;
  for (int64_t row = blockIdx.x; row < cells.batch; row += gridDim.x) {
    const int64_t size =
        grid::ListTargetsOf(row, problem.labels, cells, problem.targets);
    if (threadIdx.x == 0) label_sizes[row] = size;
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(
      cuda::Launch("ListTargets", ListTargets,
                   cuda::Block::GridFor(problem.paths.grid.batch), stream,
                   problem, scratch.label_sizes));
  const scores::Problem scoring =
      problem.Scoring(scratch.label_sizes, scratch.scores);
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(scoring.used_cells(), stream));
  SEQOPS_RETURN_IF_ERROR(scratch.probabilities.MarkIfFailed<int64_t>(
      scratch.label_sizes, scoring.grid.batch, -1, stream));
  SEQOPS_RETURN_IF_ERROR(scores::Queue(scoring, stream));
  return lattice::Queue(problem.Solving(scratch.label_sizes, scratch.scores),
                        scratch.of_lattice, stream);
}

SEQOPS_REGISTER(cuda::MakeGpuKernel<ProblemWithLogits, Scratch, Run, QueueCheck,
                                    CheckScratch>(Definition()));

}  // namespace
}  // namespace seqops::transducer::loss
