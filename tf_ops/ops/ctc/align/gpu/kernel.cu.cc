// Forced alignment on a GPU, in three CUDA kernels:
//
//   FindBestClasses  reads the logits once, as for greedy decoding;
//   ListFrames       checks each row, and lists its frames;
//   AlignRows        finds each row's path, from its label's logits alone.
//
// With a wildcard_index, one more comes before those, and one after.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/align/gpu/rows.cu.h"
#include "tf_ops/ops/ctc/align/gpu/viterbi.cu.h"
#include "tf_ops/ops/ctc/align/op.h"
#include "tf_ops/ops/ctc/align/wildcards.h"
#include "tf_ops/ops/ctc/common/gpu/check.cu.h"

namespace seqops::ctc::align {
namespace {

// Turns a row's states into classes, and writes each label's frames.
__device__ __forceinline__ void WriteLabels(const Problem& problem,
                                            const Scratch& scratch,
                                            int64_t row) {
  const int64_t time = problem.logits.time, frames = scratch.rows[row].frames;
  const int64_t begin = scratch.rows[row].label.begin;
  const unsigned* states = scratch.states + row * time;
  for (int64_t f = threadIdx.x; f < frames; f += blockDim.x) {
    const int t = scratch.frames[row * time + f].index;
    const unsigned state = states[f];
    const bool is_label = state % 2;
    problem.path[row * time + t] =
        is_label ? problem.labels[begin + state / 2] : problem.blank;
    if (!is_label) continue;
    const int64_t j = row * problem.labels.width + state / 2;
    if (f == 0 || states[f - 1] != state) problem.starts[j] = t;
    if (f + 1 == frames || states[f + 1] != state) problem.ends[j] = t + 1;
  }
}

// A block for each row.
template <typename T>
__global__ void __launch_bounds__(kStripPairs, 1)
    AlignRows(Problem problem, Scratch scratch) {
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    const double cost = scratch.rows[row].cost;
    if (!(cost < INFINITY)) continue;
    const double score = Viterbi<T>(problem, scratch, row).FindPath();
    if (score == -INFINITY) continue;
    WriteLabels(problem, scratch, row);
    // Rounding must not turn a path that exists into one of -inf.
    if (threadIdx.x == 0) {
      problem.log_probs[row] = cuda::Max<double>(score - cost, -FLT_MAX);
    }
  }
}

// These two have a block for each row too.
__global__ void __launch_bounds__(cuda::kBlock)
    SeparateWildcards(Wildcards wildcards) {
  const Problem& problem = wildcards.given();
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    bool bad = false;
    const LabelRange label = FindAndCheckLabel(problem.labels, row, bad);
    wildcards.Separate<cuda::Block>(row, label, bad);
  }
}

__global__ void __launch_bounds__(cuda::kBlock)
    RestoreWildcards(Wildcards wildcards) {
  const int64_t batch = wildcards.given().logits.batch;
  for (int64_t row = blockIdx.x; row < batch; row += gridDim.x) {
    wildcards.Restore<cuda::Block>(row);
  }
}

Status Search(const Problem& problem, const Scratch& scratch, Stream stream) {
  const int64_t batch = problem.logits.batch;
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(problem.used_frames(), stream));
  SEQOPS_RETURN_IF_ERROR(
      greedy::QueueBestClasses(problem, scratch.best, stream));
  return VisitFloatType(problem.logits.dtype, [&](auto type) {
    using T = decltype(type);
    SEQOPS_RETURN_IF_ERROR(cuda::Launch("ListFrames", ListFrames<T>,
                                        cuda::Block::GridFor(batch), stream,
                                        problem, scratch));
    const int threads =
        std::min<int64_t>(RoundUp(scratch.pairs, cuda::kWarp), kStripPairs);
    return cuda::Launch("AlignRows", AlignRows<T>,
                        {batch, threads, sizeof(Stage)}, stream, problem,
                        scratch);
  });
}

struct AllScratch {
  AllScratch(const Problem& problem, Workspace& workspace)
      : wildcards(problem, workspace), search(problem, workspace) {}

  Wildcards wildcards;
  Scratch search;
};

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const auto [wildcards, scratch] = AllScratch(problem, workspace);
  const cuda::Grid grid =
      cuda::Block::GridFor(wildcards.wanted() ? problem.logits.batch : 0);
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("SeparateWildcards", SeparateWildcards,
                                      grid, stream, wildcards));
  SEQOPS_RETURN_IF_ERROR(Search(wildcards.ForSearch(), scratch, stream));
  return cuda::Launch("RestoreWildcards", RestoreWildcards, grid, stream,
                      wildcards);
}

GpuKernel KernelOf(const Op& op) {
  return cuda::MakeGpuKernel<Problem, AllScratch, Run, QueueLabelCheck>(op);
}

SEQOPS_REGISTER(KernelOf(Definition()));
SEQOPS_REGISTER(KernelOf(DefinitionWithWildcards()));

}  // namespace
}  // namespace seqops::ctc::align
