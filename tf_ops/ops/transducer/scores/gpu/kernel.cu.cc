// The scores on a GPU.

#include "tf_ops/ops/transducer/scores/gpu/kernel.cu.h"

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/transducer/common/gpu/dealer.cu.h"
#include "tf_ops/ops/transducer/scores/gpu/check.cu.h"

namespace seqops::transducer::scores {
namespace {

struct Task {
  enum : int { kUnused, kQuick, kPrecise } kind;
  int target;
};

__device__ __forceinline__ Task LookUp(const Problem& problem, int64_t cell) {
  const Grid& grid = problem.grid;
  const auto [row, t, u] = grid.PlaceOf(cell);
  if (!grid.Uses(row, t, u)) return {};
  return {problem.NeedsPreciseSums(row) ? Task::kPrecise : Task::kQuick,
          problem.targets[row * grid.positions.bound + u]};
}

// The sum leaves out the blank and the target, since a loss near 0 is the small
// difference between them and the whole sum.
template <typename T, typename Team>
__device__ __forceinline__ Softmax SumOthers(const Logits& logits, int64_t cell,
                                             Task task, Team team) {
  if (!cuda::Warp::Any(task.kind != Task::kUnused)) return {};
  const T* values = logits.Cell<T>(cell);
  const int classes = task.kind == Task::kUnused ? 0 : logits.classes;
  const auto left_out = [&](unsigned c) {
    const auto bit = [&](unsigned of) {
      return of - c < cuda::kPackSize<T> ? 1u << (of - c) : 0;
    };
    return bit(logits.blank) | bit(task.target);
  };
  cuda::RunningSoftmax softmax;
  cuda::ForEachPackInOrder(
      values, classes,
      [&](int c, const auto& pack) { softmax.Add(pack, left_out(c)); }, team);
  const float max = softmax.Finish(team);
  double sum = softmax.sum;
  if (task.kind == Task::kPrecise) {
    // This second read comes from the cache.
    cuda::PreciseSum precise;
    cuda::ForEachPackInOrder<Team, /*kLoads=*/1>(
        values, classes,
        [&](int c, const auto& pack) { precise.Add(pack, max, left_out(c)); },
        team);
    sum = precise.AsDouble();
  }
  return {max, team.Reduce(sum, cuda::Add())};
}

template <typename T>
__device__ __forceinline__ void WriteScores(const Problem& problem,
                                            int64_t cell, int target,
                                            Softmax others) {
  const Logits& logits = problem.logits;
  const T* values = logits.Cell<T>(cell);
  const float max = target < logits.classes ? others.max : NAN;
  const float of_blank = logits.At(values, logits.blank),
              of_target = logits.At(values, target);
  double sum = others.sum + cuda::PairExp(of_blank, max).AsDouble();
  if (target != logits.blank) sum += cuda::PairExp(of_target, max).AsDouble();
  const double log_sum = log(sum);
  double* scores = problem.scores + cell * logits.columns();
  scores[kBlankColumn] = Problem::Score(of_blank, max, log_sum);
  scores[kLabelColumn] = Problem::Score(of_target, max, log_sum);
}

template <typename T, typename Team>
__global__ void __launch_bounds__(cuda::kBlock, 3)
    ScoreCells(Problem problem, Dealer<Team> dealer) {
  dealer.Deal([&](int64_t cell) { return LookUp(problem, cell); },
              [&](int64_t cell, Task task) {
                return SumOthers<T>(problem.logits, cell, task, dealer.team());
              },
              [&](int64_t cell, Task task, Softmax others) {
                if (task.kind != Task::kUnused)
                  WriteScores<T>(problem, cell, task.target, others);
              });
}

// With many classes, few lanes of ScoreCells finish a cell at one time. Here
// all share the cost of float64.
template <typename T>
__global__ void __launch_bounds__(cuda::kBlock, 2)
    ScoreDurations(Problem problem) {
  const Logits& logits = problem.logits;
  cuda::ForEachIndex(problem.grid.cells(), [&](int64_t cell) {
    if (LookUp(problem, cell).kind == Task::kUnused) return;
    problem.ScoreDurations(logits.Cell<T>(cell),
                           problem.scores + cell * logits.columns());
  });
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

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace

Status Queue(const Problem& problem, Stream stream) {
  return VisitFloatType(problem.logits.dtype, [&](auto type) {
    using T = decltype(type);
    if (problem.logits.durations > 0) {
      SEQOPS_RETURN_IF_ERROR(cuda::Launch(
          "ScoreDurations", ScoreDurations<T>,
          {CeilDiv(problem.grid.cells(), cuda::kBlock)}, stream, problem));
    }
    return VisitDealer<T>(problem.grid.cells(), problem.logits.classes,
                          cuda::kMostForWarp, [&](auto dealer) {
                            return cuda::Launch(
                                "ScoreCells",
                                ScoreCells<T, decltype(dealer.team())>,
                                dealer.grid(), stream, problem, dealer);
                          });
  });
}

}  // namespace seqops::transducer::scores
