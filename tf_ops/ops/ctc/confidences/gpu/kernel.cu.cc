// A warp takes each label, and reads each of its frames once.

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/ctc/common/gpu/check.cu.h"
#include "tf_ops/ops/ctc/confidences/op.h"

namespace seqops::ctc::confidences {
namespace {

using cuda::Warp;

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : probabilities(problem.refuse_probabilities, workspace) {}

  cuda::ProbabilityCheck probabilities;
};

template <typename T>
__global__ void __launch_bounds__(cuda::kBlock, 1)
    RateLabels(Problem problem, Scratch scratch, int64_t labels) {
  const auto probability = [&](const T* frame, int64_t c) {
    cuda::RunningSoftmax softmax;
    cuda::ForEachPackInOrder<Warp, 2>(
        frame, problem.logits.classes,
        [&](auto, const auto& pack) { softmax.Add(pack, 0); });
    const float max = softmax.Finish<Warp>();
    return expf(ToFloat(frame[c]) - max) /
           Warp::Reduce(softmax.sum, cuda::Add());
  };
  for (int64_t label = Warp::first(); label < labels; label += Warp::stride()) {
    const bool bad = scratch.probabilities.failed() ||
                     !LengthFits(problem.frames.End(label / problem.width),
                                 problem.frames.time.in_use());
    const float highest = bad ? NAN : problem.Highest<T>(label, probability);
    if (Warp::rank() == 0) problem.confidences[label] = highest;
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(problem.used_frames(), stream));
  return VisitFloatType(problem.logits.dtype, [&](auto type) {
    return cuda::Launch("RateLabels", RateLabels<decltype(type)>,
                        Warp::GridFor(problem.labels()), stream, problem,
                        scratch, problem.labels());
  });
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueFrameCheck>(Definition()));

}  // namespace
}  // namespace seqops::ctc::confidences
