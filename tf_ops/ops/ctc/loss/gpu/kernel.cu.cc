// The loss on a GPU, in four CUDA kernels after the look for probabilities:
//
//   PrepareRows    checks each row, and lists its frames and classes;
//   EmitFrames     reads the logits, once;
//   SweepLattices  computes alpha, beta and the loss;
//   SaveFrames     sums the occupancies for the gradient, if it is wanted.

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/common/gpu/check.cu.h"
#include "tf_ops/ops/ctc/loss/gpu/emissions.cu.h"
#include "tf_ops/ops/ctc/loss/gpu/lattice.cu.h"
#include "tf_ops/ops/ctc/loss/gpu/rows.cu.h"
#include "tf_ops/ops/ctc/loss/op.h"

namespace seqops::ctc::loss {
namespace {

using cuda::kBlock;
using cuda::kWarp;
using cuda::Lane;

// Whether every path through this emission has a loss that counts as infinite.
__device__ __forceinline__ bool IsRuledOut(Extended emission) {
  return emission.exponent < -2 * static_cast<int>(kLargestLoss);
}

// Returns a state's share of all paths: alpha * beta / total.
__device__ __forceinline__ float Share(Compact alpha, Compact beta,
                                       Extended total, float inverse_total) {
  const auto mantissa = [](unsigned fraction) {
    return 1 + fraction * 0x1p-32f;
  };
  const int exponent = alpha.exponent + beta.exponent - total.exponent;
  if (exponent < -120) return 0;
  return mantissa(alpha.fraction) * mantissa(beta.fraction) * inverse_total *
         BitCast<float>((exponent + 127) << 23);
}

// A warp walks the labels in the order of their columns, and sums each run of
// equal columns by a scan that restarts with each run. Returns the sum over all
// columns.
__device__ __forceinline__ float WriteLabelOccupancies(const Problem& problem,
                                                       const Scratch& scratch,
                                                       int64_t row, int number,
                                                       float* occupancy) {
  const RowState& state = scratch.rows[row];
  const int64_t time = problem.logits.time;
  const Compact* alpha =
      scratch.kept + (2 * row * time + number) * scratch.longest;
  const Compact* beta = alpha + time * scratch.longest;
  const Position* sorted = scratch.by_column + row * scratch.longest;
  const float inverse_total = 1 / static_cast<float>(state.total.mantissa);
  float all = 0, carry = 0;
  for (int64_t first = 0; first < state.labels; first += kWarp) {
    const int64_t i = first + Lane();
    const bool inside = i < state.labels;
    const Position position = inside ? sorted[i] : Position{0, -1};
    const bool ends_run = inside && (i + 1 == state.labels ||
                                     sorted[i + 1].column != position.column);
    float sum = inside ? Share(alpha[position.label], beta[position.label],
                               state.total, inverse_total)
                       : 0;
    all += sum;
    if (Lane() == 0) sum += carry;
    const unsigned ends_below =
        __ballot_sync(cuda::kAllLanes, ends_run) & ((1u << Lane()) - 1);
    const int run_start = kWarp - __clz(ends_below);
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const float lower = cuda::Shuffle(sum, cuda::Max(Lane() - distance, 0));
      if (Lane() - distance >= run_start) sum += lower;
    }
    if (ends_run) occupancy[position.column] = sum;
    carry = cuda::Shuffle(ends_run ? 0.0f : sum, kWarp - 1);
  }
  return cuda::Warp::Reduce(all, cuda::Add());
}

// A warp for each frame.
__global__ void __launch_bounds__(kBlock)
    SaveFrames(Problem problem, Scratch scratch) {
  const int64_t time = problem.logits.time;
  for (int64_t i = cuda::Warp::first(); i < problem.logits.batch * time;
       i += cuda::Warp::stride()) {
    const int64_t row = i / time;
    const RowState& state = scratch.rows[row];
    const int number = scratch.frame_number[i];
    const bool counts = number >= 0 && state.loss <= kLargestLoss;
    float* occupancy = problem.occupancy + i * problem.columns;
    for (int64_t k = (counts ? state.columns : 0) + Lane(); k < problem.columns;
         k += kWarp) {
      occupancy[k] = 0;
    }
    float shift = 0, scale = number >= 0 && state.loss != state.loss ? NAN : 0;
    if (counts) {
      const int64_t f = row * time + number;
      const float labels =
          WriteLabelOccupancies(problem, scratch, row, number, occupancy);
      if (Lane() == 0) {
        // The blank has what the labels leave. If it is ruled out, that can
        // only be rounding error.
        const Extended blank = LoadEmission(
            scratch.emissions[f * problem.columns + state.blank_column]);
        occupancy[state.blank_column] =
            IsRuledOut(blank) ? 0 : fmaxf(1 - labels, 0);
        shift = scratch.maxes[f];
        scale = 1 / scratch.sums[f].As<float>();
      }
    }
    if (Lane() == 0) {
      problem.normalizers[2 * i] = shift;
      problem.normalizers[2 * i + 1] = scale;
    }
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  const Logits& logits = problem.logits;
  const int64_t frames = logits.batch * logits.time;
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(problem.used_frames(), stream));
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("PrepareRows", PrepareRows,
                                      cuda::Block::GridFor(logits.batch),
                                      stream, problem, scratch));
  SEQOPS_RETURN_IF_ERROR(VisitFloatType(logits.dtype, [&](auto type) {
    return cuda::VisitTeam(logits.classes, [&](auto team) {
      using Team = decltype(team);
      return cuda::Launch("EmitFrames", EmitFrames<decltype(type), Team>,
                          Team::GridFor(frames), stream, problem, scratch);
    });
  }));
  const int threads =
      std::min<int64_t>(RoundUp(scratch.longest + 1, kWarp), kStripPairs);
  const int64_t sweeps = logits.batch * (problem.save_for_gradient ? 2 : 1);
  SEQOPS_RETURN_IF_ERROR(
      cuda::Launch("SweepLattices", SweepLattices,
                   {sweeps, threads, Strip::SharedBytes(threads)}, stream,
                   problem, scratch));
  if (!problem.save_for_gradient) return {};
  return cuda::Launch("SaveFrames", SaveFrames, cuda::Warp::GridFor(frames),
                      stream, problem, scratch);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueLabelCheck>(Definition()));

}  // namespace
}  // namespace seqops::ctc::loss
