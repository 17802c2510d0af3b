// The gradient on a GPU. A team sums a cell's softmax again, and then writes
// its gradient while the logits are still in the cache.

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/transducer/common/gpu/dealer.cu.h"
#include "tf_ops/ops/transducer/loss_grad/gpu/check.cu.h"
#include "tf_ops/ops/transducer/loss_grad/op.h"

namespace seqops::transducer::loss_grad {
namespace {

// A larger cell gets a block, or all the cells that are being read at one time
// would not fit in the cache.
constexpr int64_t kMostBytesForWarp = 6 * 1024;

struct Task {
  enum : int { kNoCell, kZeros, kGradient } kind;
  int target;
  float blank, label;  // Their occupancies.
  float factor;
};

__device__ __forceinline__ int64_t RowOf(const Problem& problem, int64_t cell) {
  return cell / (problem.time * problem.positions);
}

__device__ __forceinline__ Task LookUp(const Problem& problem, int64_t cell) {
  const int64_t row = RowOf(problem, cell);
  const int target =
      problem.targets[row * problem.positions + cell % problem.positions];
  const float* occupancy = problem.occupancy + cell * problem.logits.columns();
  return {problem.Counts(row, cell) ? Task::kGradient : Task::kZeros, target,
          occupancy[kBlankColumn], target < 0 ? 0 : occupancy[kLabelColumn],
          problem.grad_loss[row]};
}

template <typename T>
__device__ __forceinline__ T* GradientOf(const Problem& problem, int64_t cell) {
  return static_cast<T*>(problem.grad_logits) + cell * problem.logits.width();
}

// A cell with no gradient or no softmax is filled, with its durations too.
template <typename T, typename Team>
__device__ __forceinline__ void WriteClasses(const Problem& problem,
                                             int64_t cell, Task task,
                                             Team team) {
  const Logits& logits = problem.logits;
  const T* values = logits.Cell<T>(cell);
  const bool counts = task.kind == Task::kGradient;
  float max = 0, sum = 0;
  if (cuda::Warp::Any(counts)) {
    cuda::RunningSoftmax softmax;
    cuda::ForEachPackInOrder(
        values, counts ? logits.classes : 0,
        [&](int, const auto& pack) { softmax.Add(pack, 0); }, team);
    max = softmax.Finish(team);
    sum = team.Reduce(softmax.sum, cuda::Add());
  }
  if (task.kind == Task::kNoCell) return;
  T* out = GradientOf<T>(problem, cell);
  if (!counts || !(max > -INFINITY) || task.target >= logits.classes) {
    cuda::Fill(out, logits.width(), counts ? NAN : 0, team);
    return;
  }

  const float scale = (task.blank + task.label) / sum;
  const unsigned blank = logits.blank, target = task.target;
  cuda::ForEachPack(
      values, logits.classes,
      cuda::Misalignment(values) == cuda::Misalignment(out),
      [&](int c, auto pack) {
#pragma unroll
        for (unsigned j = 0; j < decltype(pack)::kSize; ++j) {
          float occupied = blank - c == j ? task.blank : 0;
          if (target - c == j) occupied += task.label;
          const float term = cuda::QuickExp(pack.Get(j) - max);
          pack.Set(j, fmaf(term, scale, -occupied) * task.factor);
        }
        pack.Store(out + c);
      },
      team);
}

template <typename T, typename Team>
__global__ void __launch_bounds__(cuda::kBlock, 3)
    WriteCellGradients(Problem problem, Dealer<Team> dealer) {
  dealer.Deal([&](int64_t cell) { return LookUp(problem, cell); },
              [&](int64_t cell, Task task) {
                WriteClasses<T>(problem, cell, task, dealer.team());
              });
}

// It runs first, so that WriteCellGradients can overwrite a cell that has no
// softmax.
template <typename T>
__global__ void __launch_bounds__(cuda::kBlock, 2)
    WriteDurationGradients(Problem problem) {
  cuda::ForEachIndex(problem.cells(), [&](int64_t cell) {
    const int64_t row = RowOf(problem, cell);
    if (!problem.Counts(row, cell)) return;
    T* out = GradientOf<T>(problem, cell) + problem.logits.classes;
    problem.ForEachDuration<T>(row, cell, [&](int64_t j, float value) {
      out[j] = cuda::FromFloat<T>(value);
    });
  });
}

Status Run(const Problem& problem, Workspace&, Stream stream) {
  return VisitFloatType(problem.logits.dtype, [&](auto type) {
    using T = decltype(type);
    if (problem.logits.durations > 0) {
      SEQOPS_RETURN_IF_ERROR(cuda::Launch(
          "WriteDurationGradients", WriteDurationGradients<T>,
          {CeilDiv(problem.cells(), cuda::kBlock)}, stream, problem));
    }
    return VisitDealer<T>(problem.cells(), problem.logits.classes,
                          kMostBytesForWarp / sizeof(T), [&](auto dealer) {
                            return cuda::Launch(
                                "WriteCellGradients",
                                WriteCellGradients<T, decltype(dealer.team())>,
                                dealer.grid(), stream, problem, dealer);
                          });
  });
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, NoScratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::transducer::loss_grad
