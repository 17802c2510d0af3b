// The scores on a GPU.

#include "tf_ops/ops/transducer/scores/gpu/kernel.cu.h"

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/cuda/softmax.cu.h"

namespace seqops::transducer::scores {
namespace {

// A team for each cell. The blank and the target are summed apart from the
// other classes, in float64, since a loss near 0 is the small difference
// between them and the whole sum.
// The bound asks for only two blocks on a multiprocessor, since float64's
// functions would otherwise make the compiler spill registers.
template <typename T, typename Team>
__global__ void __launch_bounds__(cuda::kBlock, 2) ScoreCells(Problem problem) {
  const Logits& logits = problem.logits;
  const Grid& grid = problem.grid;
  for (int64_t i = Team::first(); i < grid.cells(); i += Team::stride()) {
    const auto [row, t, u] = grid.PlaceOf(i);
    if (!grid.Uses(row, t, u)) continue;
    const T* cell = logits.Cell<T>(i);
    const int blank = logits.blank;
    const int target = problem.targets[row * grid.positions.bound + u];

    cuda::RunningSoftmax softmax;
    cuda::ForEachPack<Team>(cell, logits.classes, true, [&](int c, auto pack) {
      const auto bit = [&](int of) {
        return of >= c && of - c < pack.kSize ? 1u << (of - c) : 0;
      };
      softmax.Add(pack, bit(blank) | bit(target));
    });
    const float finished = softmax.Finish<Team>();
    const float max = target < logits.classes ? finished : NAN;
    double sum = softmax.sum;
    if (problem.NeedsDoubles(row)) {
      sum = 0;
      for (int64_t c = Team::rank(); c < logits.classes; c += Team::kSize) {
        if (c != blank && c != target)
          sum += exp(double{ToFloat(cell[c])} - max);
      }
    }
    sum = Team::Reduce(sum, cuda::Add());
    if (Team::rank() != 0) continue;

    const float of_blank = logits.At(cell, blank),
                of_target = logits.At(cell, target);
    sum += exp(double{of_blank} - max);
    if (target != blank) sum += exp(double{of_target} - max);
    const double log_sum = log(sum);
    double* scores = problem.scores + i * logits.columns();
    scores[kBlankColumn] = Problem::Score(of_blank, max, log_sum);
    scores[kLabelColumn] = Problem::Score(of_target, max, log_sum);
    if (logits.durations > 0) problem.ScoreDurations(cell, scores);
  }
}

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : probabilities(problem.refuse_probabilities, workspace) {}

  cuda::ProbabilityCheck probabilities;
};

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(problem.used_cells(), stream));
  SEQOPS_RETURN_IF_ERROR(Queue(problem, stream));
  return scratch.probabilities.MarkIfFailed<double>(
      problem.scores, problem.grid.cells() * problem.logits.columns(), INFINITY,
      stream);
}

SEQOPS_REGISTER(MakeGpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace

Status Queue(const Problem& problem, Stream stream) {
  return VisitFloatType(problem.logits.dtype, [&](auto type) {
    return cuda::VisitTeam(problem.logits.classes, [&](auto team) {
      using Team = decltype(team);
      return cuda::Launch("ScoreCells", ScoreCells<decltype(type), Team>,
                          Team::GridFor(problem.grid.cells()), stream, problem);
    });
  });
}

}  // namespace seqops::transducer::scores
