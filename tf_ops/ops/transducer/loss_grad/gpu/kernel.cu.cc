// The gradient on a GPU.

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/transducer/loss_grad/op.h"

namespace seqops::transducer::loss_grad {
namespace {

template <typename Team, typename T>
__device__ __forceinline__ void Fill(T* to, int count, float value) {
  cuda::ForEachPack<Team, /*kLoad=*/false>(
      to, count, true, [&](int c, auto pack) {
#pragma unroll
        for (int j = 0; j < decltype(pack)::kSize; ++j) pack.Set(j, value);
        pack.Store(to + c);
      });
}

// A team for each cell. Its second read of the logits comes from the cache.
// With a bound of two blocks on a multiprocessor, float16 would spill
// registers.
template <typename T, typename Team>
__global__ void __launch_bounds__(cuda::kBlock, 1)
    WriteCellGradients(Problem problem) {
  const Logits& logits = problem.logits;
  for (int64_t cell = Team::first(); cell < problem.cells();
       cell += Team::stride()) {
    const int64_t row = cell / (problem.time * problem.positions);
    T* out = static_cast<T*>(problem.grad_logits) + cell * logits.width();
    if (!problem.Counts(row, cell)) {
      Fill<Team>(out, logits.width(), 0);
      continue;
    }
    const T* values = logits.Cell<T>(cell);
    const int target =
        problem.targets[row * problem.positions + cell % problem.positions];
    cuda::RunningSoftmax softmax;
    cuda::ForEachPack<Team>(values, logits.classes, true,
                            [&](int, auto pack) { softmax.Add(pack, 0); });
    const float max = softmax.Finish<Team>();
    if (!(max > -INFINITY) || target >= logits.classes) {
      Fill<Team>(out, logits.width(), NAN);
      continue;
    }

    const float* occupancy = problem.occupancy + cell * logits.columns();
    const float blank = occupancy[kBlankColumn],
                label = target < 0 ? 0 : occupancy[kLabelColumn];
    const float scale =
        (blank + label) / Team::Reduce(softmax.sum, cuda::Add());
    const int blank_class = logits.blank;
    const float factor = problem.grad_loss[row];
    const bool whole_packs =
        cuda::Misalignment(values) == cuda::Misalignment(out);
    cuda::ForEachPack<Team>(
        values, logits.classes, whole_packs, [&](int c, auto pack) {
#pragma unroll
          for (int j = 0; j < decltype(pack)::kSize; ++j) {
            const float occupied = (c + j == blank_class ? blank : 0) +
                                   (c + j == target ? label : 0);
            pack.Set(j,
                     fmaf(expf(pack.Get(j) - max), scale, -occupied) * factor);
          }
          pack.Store(out + c);
        });
    if (Team::rank() != 0 || logits.durations == 0) continue;
    problem.ForEachDuration<T>(row, cell, [&](int64_t j, float value) {
      out[logits.classes + j] = cuda::FromFloat<T>(value);
    });
  }
}

Status Run(const Problem& problem, Workspace&, Stream stream) {
  return VisitFloatType(problem.logits.dtype, [&](auto type) {
    return cuda::VisitTeam(problem.logits.classes, [&](auto team) {
      using Team = decltype(team);
      return cuda::Launch("WriteCellGradients",
                          WriteCellGradients<decltype(type), Team>,
                          Team::GridFor(problem.cells()), stream, problem);
    });
  });
}

SEQOPS_REGISTER(MakeGpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::loss_grad
