// The simple loss's three steps on a GPU. A warp takes each frame or position,
// and a thread each cell. Their bounds ask for few blocks on a multiprocessor,
// since float64's functions would otherwise make the compiler spill registers.

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/common/gpu/steps.cu.h"
#include "tf_ops/ops/transducer/grid/gpu/kernel.cu.h"
#include "tf_ops/ops/transducer/simple/formulas.h"

namespace seqops::transducer::simple {
namespace {

using cuda::kBlock;
using cuda::Warp;

template <typename T>
__global__ void __launch_bounds__(kBlock, 2)
    PrepareSteps(sides::Side side, cuda::ProbabilityCheck probabilities) {
  const Logits& logits = side.logits;
  for (int64_t step = Warp::first(); step < side.steps.cells();
       step += Warp::stride()) {
    const T* values = logits.Cell<T>(step);
    const bool is_used = side.Uses(step);
    float max = -INFINITY;
    // Until the end, +inf stands for NaN too.
    ForOwnColumns<Warp>({0, is_used ? logits.classes : 0}, [&](int64_t c) {
      const float value = ToFloat(values[c]);
      max = value < INFINITY ? fmaxf(max, value) : INFINITY;
    });
    max = Warp::Reduce(max, cuda::Greatest());
    const int64_t classes = fabsf(max) < INFINITY ? logits.classes : 0;
    double sum = 0;
    ForOwnColumns<Warp>({0, logits.width()}, [&](int64_t c) {
      const double term =
          c < classes ? exp(double{ToFloat(values[c])} - max) : 0;
      side.exps[step * logits.width() + c] = term;
      sum += term;
    });
    const Softmax softmax = {max < INFINITY ? max : NAN, Total<Warp>(sum)};
    if (Warp::rank() != 0) continue;
    side.normalizers[step] = {};
    if (is_used) side.Normalize<T>(step, softmax, probabilities.failed());
  }
}

struct Scratch {
  Scratch(const sides::Problem& problem, Workspace& workspace)
      : probabilities(problem.mark_probabilities, workspace) {}

  // The sides use it in turn.
  cuda::ProbabilityCheck probabilities;
};

Status CheckRows(const sides::Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kEncoderLogits);
  check.SpareCopyOf(kPredictorLogits);
  return grid::QueueRowCheck(problem.rows, check);
}

Status Prepare(const sides::Problem& problem, Workspace& workspace,
               Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(grid::Queue(problem.rows, stream));
  for (const sides::Side& side : {problem.encoder, problem.predictor}) {
    SEQOPS_RETURN_IF_ERROR(
        scratch.probabilities.Start(side.used_steps(), stream));
    SEQOPS_RETURN_IF_ERROR(VisitFloatType(side.logits.dtype, [&](auto type) {
      return cuda::Launch("PrepareSteps", PrepareSteps<decltype(type)>,
                          Warp::GridFor(side.steps.cells()), stream, side,
                          scratch.probabilities);
    }));
  }
  return {};
}

template <typename T>
__global__ void __launch_bounds__(kBlock, 2) ScoreSums(score::Problem problem) {
  const Grid& grid = problem.grid;
  cuda::ForEachIndex(grid.cells(), [&](int64_t cell) {
    const auto [row, t, u] = grid.PlaceOf(cell);
    ScoreCell<T>(problem, row, row * grid.time.bound + t, u);
  });
}

Status Score(const score::Problem& problem, Workspace&, Stream stream) {
  return VisitFloatType(problem.encoder.dtype, [&](auto type) {
    return cuda::Launch("ScoreSums", ScoreSums<decltype(type)>,
                        ThreadsFor(problem.grid.cells()), stream, problem);
  });
}

template <typename T>
__global__ void __launch_bounds__(kBlock, 2)
    WriteStepGradients(grad::Problem problem) {
  for (int64_t step = Warp::first(); step < problem.steps();
       step += Warp::stride()) {
    StepGradient<T, Warp>(problem, step).Write();
  }
}

Status Differentiate(const grad::Problem& problem, Workspace&, Stream stream) {
  return VisitFloatType(problem.encoder.dtype, [&](auto type) {
    return cuda::Launch("WriteStepGradients",
                        WriteStepGradients<decltype(type)>,
                        Warp::GridFor(problem.steps()), stream, problem);
  });
}

SEQOPS_REGISTER(cuda::MakeGpuKernel<sides::Problem, Scratch, Prepare,
                                    CheckRows>(sides::Definition()));
SEQOPS_REGISTER(
    cuda::MakeGpuKernel<score::Problem, NoScratch, Score,
                        CheckNothing<score::Problem>>(score::Definition()));
SEQOPS_REGISTER(
    cuda::MakeGpuKernel<grad::Problem, NoScratch, Differentiate,
                        CheckNothing<grad::Problem>>(grad::Definition()));

}  // namespace
}  // namespace seqops::transducer::simple
