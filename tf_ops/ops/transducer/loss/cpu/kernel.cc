// The loss on the CPU. Threads share the scores by frames, and the lattices by
// rows.

#include "tf_ops/ops/transducer/lattice/cpu/kernel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/grid/cpu/kernel.h"
#include "tf_ops/ops/transducer/loss/op.h"
#include "tf_ops/ops/transducer/scores/cpu/kernel.h"

namespace seqops::transducer::loss {
namespace {

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : label_sizes(workspace.Take<int64_t>(problem.paths.grid.batch)),
        scores(workspace.Take<double>(problem.paths.grid.cells() *
                                      problem.logits.columns())),
        of_lattice(problem.paths, threads, workspace) {}

  const View<int64_t> label_sizes;
  const View<double> scores;
  lattice::Scratch of_lattice;
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  Scratch scratch(problem, pool.size(), workspace);
  int64_t* const sizes = scratch.label_sizes.data();
  grid::ListTargets(problem.labels, problem.paths.grid, sizes, problem.targets);
  const scores::Problem scoring = problem.Scoring(sizes, scratch.scores.data());
  SEQOPS_RETURN_IF_ERROR(scoring.CheckLogits());
  scores::Compute(scoring, pool);
  lattice::Compute(problem.Solving(sizes, scratch.scores.data()),
                   scratch.of_lattice, pool);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::loss
