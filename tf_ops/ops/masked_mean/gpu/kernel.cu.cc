// Masked mean on a GPU. A small CUDA kernel turns any mask into float32
// weights. Then one pass reads the steps that count, or writes the gradient.

#include <algorithm>
#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/packs.cu.h"
#include "tf_ops/cuda/team.cu.h"
#include "tf_ops/ops/masked_mean/gpu/check.cu.h"
#include "tf_ops/ops/masked_mean/op.h"

namespace seqops::masked_mean {
namespace {

using cuda::kBlock;

// Returns into how many splits a slice's steps are cut, each for a block of its
// own. That keeps the GPU busy when there are few slices, as at batch 1. It
// follows from shapes alone, as the workspace must.
int64_t Splits(const Problem& problem) {
  constexpr int64_t kBlocksWanted = 1024, kTypicalTile = 128,
                    kElementsPerBlock = 4096;
  const int64_t tiles =
      problem.slices() * CeilDiv(problem.features, kTypicalTile);
  const int64_t elements =
      problem.steps * std::min(problem.features, kTypicalTile);
  // A second CUDA kernel adds the splits up, which is not worth it for a small
  // gain.
  const int64_t splits =
      std::min(kBlocksWanted / tiles, elements / kElementsPerBlock);
  return splits < 4 ? 1 : splits;
}

// A line is one set of [steps] weights. Each slice has its own if the mask is
// for each slice, and otherwise the slices of a row share one.
struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : lines(problem.mask_for_each_slice ? problem.slices() : problem.batch),
        slices_per_line(problem.slices() / lines),
        splits(Splits(problem)),
        weights(workspace.Take<float>(lines * problem.steps).data()),
        inverse_totals(workspace.Take<double>(lines).data()),
        partial_sums(
            workspace
                .Take<double>(problem.forward && splits > 1
                                  ? problem.slices() * splits * problem.features
                                  : 0)
                .data()) {}

  int64_t lines, slices_per_line, splits;
  float* weights;  // [lines, steps] At most kLargestWeight.
  // [lines] 1 / the sum of the weights: 0 with nothing to average, and NaN in a
  // row with a bad value.
  double* inverse_totals;
  double* partial_sums;  // [slices, splits, features]
};

// A team for each line. The second argument of __launch_bounds__ is the least
// number of blocks on a multiprocessor. Without it, CUDA 13 spills a register.
template <typename Mask, typename Team>
__global__ void __launch_bounds__(kBlock, 3)
    ScaleWeights(Problem problem, Scratch scratch) {
  for (int64_t line = Team::first(); line < scratch.lines;
       line += Team::stride()) {
    const int64_t slice = line * scratch.slices_per_line;
    const int64_t length = problem.has_mask ? 0 : problem.LengthOf(slice);
    const Mask* mask = static_cast<const Mask*>(problem.mask);
    const int64_t first = problem.FirstWeight(slice);
    const auto weight = [&](int64_t s) -> double {
      return problem.has_mask ? ToWeight(mask[first + s * problem.groups])
                              : s < length;
    };
    bool bad = !LengthFits(length, problem.step_extent.in_use());
    double largest = 1;
    if constexpr (!std::is_integral_v<Mask>) {
      largest = 0;
      for (int64_t s = Team::rank(); s < problem.steps; s += Team::kSize) {
        largest = fmax(largest, weight(s));
        bad |= !IsValidWeight(weight(s));
      }
      largest = Team::Reduce(largest, cuda::Greatest());
      bad = Team::Any(bad);
    }
    const WeightScale scale(bad ? 1 : largest);
    double total = 0;
    for (int64_t s = Team::rank(); s < problem.steps; s += Team::kSize) {
      const float scaled = bad ? 0 : scale(weight(s));
      scratch.weights[line * problem.steps + s] = scaled;
      total += scaled;
    }
    total = Team::Reduce(total, cuda::Add());
    if (Team::rank() == 0) {
      scratch.inverse_totals[line] = bad ? NAN : total == 0 ? 0 : 1 / total;
    }
  }
}

// One bad line makes its whole row bad. A block for each row.
__global__ void __launch_bounds__(kBlock)
    SpreadBadLines(Problem problem, Scratch scratch) {
  const int64_t lines = problem.outer * problem.groups;
  for (int64_t row = blockIdx.x; row < problem.batch; row += gridDim.x) {
    double* inverses = scratch.inverse_totals + row * lines;
    bool bad = false;
    for (int64_t i = threadIdx.x; i < lines; i += kBlock)
      bad |= inverses[i] != inverses[i];
    if (!cuda::Block::Any(bad)) continue;
    for (int64_t i = threadIdx.x; i < lines; i += kBlock) inverses[i] = NAN;
  }
}

// How the threads of a block cover the work. They are laid out as
// [slices][down][across]: `across` threads take neighbouring packs of one step,
// and `down` such sets of threads take neighbouring steps. A tile is the
// features that `across` threads cover.
//
// The layout decides the order of a sum. So it is the same where the address
// allows only packs of one element, and there are then more tiles.
struct Tiling {
  Tiling(const Problem& problem, int64_t splits, int best_pack_size,
         int pack_size)
      : steps_per_split(CeilDiv(problem.steps, splits)) {
    while (across < cuda::kWarp && across * best_pack_size < problem.features)
      across *= 2;
    while (across * down < kBlock && down * kFloatTerms < steps_per_split)
      down *= 2;
    tiles = CeilDiv(problem.features, across * pack_size);
    blocks =
        CeilDiv(problem.slices(), kBlock / (across * down)) * splits * tiles;
  }

  int across = 1, down = 1;
  int64_t steps_per_split, tiles, blocks;
};

// One thread's part: one pack of features, in every `down`-th step of a split.
// Its level is its place among the `down` threads that have the same pack.
struct Part {
  __device__ __forceinline__ Part(const Problem& problem,
                                  const Scratch& scratch, const Tiling& tiling,
                                  int64_t block, int pack_size) {
    const int per_slice = tiling.across * tiling.down;
    const int64_t rest = block / tiling.tiles;
    slice =
        rest / scratch.splits * (kBlock / per_slice) + threadIdx.x / per_slice;
    split = rest % scratch.splits;
    level = threadIdx.x % per_slice / tiling.across;
    feature =
        (block % tiling.tiles * tiling.across + threadIdx.x % tiling.across) *
        pack_size;
    inside = slice < problem.slices() && feature < problem.features;
    line = slice / scratch.slices_per_line;
    offset = problem.FirstStep(slice) * problem.features + feature;
    begin = split * tiling.steps_per_split + level;
    end = inside
              ? cuda::Min(problem.steps, (split + 1) * tiling.steps_per_split)
              : 0;
  }

  int64_t slice, split, feature, line, offset, begin, end;
  int level;
  bool inside;
};

template <typename T, int kSize>
__global__ void __launch_bounds__(kBlock)
    SumSteps(Problem problem, Scratch scratch, Tiling tiling) {
  using Pack = cuda::Pack<T, kSize>;
  for (int64_t block = blockIdx.x; block < tiling.blocks; block += gridDim.x) {
    const Part part(problem, scratch, tiling, block, kSize);
    double sums[kSize] = {};
    for (int64_t first = part.begin; first < part.end;
         first += kFloatTerms * tiling.down) {
      // All weights are loaded before any step, and all steps before any is
      // used, so that the loads overlap. Padding is not read.
      float weights[kFloatTerms];
      Pack packs[kFloatTerms] = {};
#pragma unroll
      for (int i = 0; i < kFloatTerms; ++i) {
        const int64_t s = first + i * tiling.down;
        weights[i] =
            s < part.end ? scratch.weights[part.line * problem.steps + s] : 0;
      }
      const T* from = static_cast<const T*>(problem.from) + part.offset +
                      first * problem.step_stride();
#pragma unroll
      for (int i = 0; i < kFloatTerms; ++i) {
        if (weights[i] != 0)
          packs[i] = Pack::Load(from + i * tiling.down * problem.step_stride());
      }
#pragma unroll
      for (int j = 0; j < kSize; ++j) {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < kFloatTerms; ++i)
          sum = fmaf(packs[i].Get(j), weights[i], sum);
        sums[j] += sum;
      }
    }

    // Add up the levels' sums as a tree. Each thread writes its slot in one
    // round only, so a round needs just one barrier.
    double* slots = cuda::SharedMemory<double>() + threadIdx.x;
    for (int half = tiling.down / 2; half > 0; half /= 2) {
      if (part.level >= half && part.level < 2 * half) {
#pragma unroll
        for (int j = 0; j < kSize; ++j) slots[j * kBlock] = sums[j];
      }
      __syncthreads();
      if (part.level < half) {
#pragma unroll
        for (int j = 0; j < kSize; ++j)
          sums[j] += slots[j * kBlock + half * tiling.across];
      }
    }
    __syncthreads();  // The block's next part reuses the slots.

    if (!part.inside || part.level != 0) continue;
    if (scratch.splits > 1) {
      double* to =
          scratch.partial_sums +
          (part.slice * scratch.splits + part.split) * problem.features +
          part.feature;
#pragma unroll
      for (int j = 0; j < kSize; ++j) to[j] = sums[j];
    } else {
      Pack means;
#pragma unroll
      for (int j = 0; j < kSize; ++j)
        means.Set(j, sums[j] * scratch.inverse_totals[part.line]);
      means.Store(static_cast<T*>(problem.to) + part.slice * problem.features +
                  part.feature);
    }
  }
}

// Adds up the splits' sums, with a team for each mean.
template <typename T>
__global__ void __launch_bounds__(kBlock)
    AddSplits(Problem problem, Scratch scratch, cuda::Lanes team) {
  using cuda::Warp;
  const int64_t means = problem.slices() * problem.features;
  const int teams = cuda::kWarp / team.size();
  for (int64_t first = Warp::first() * teams; first < means;
       first += Warp::stride() * teams) {
    // A team past the end repeats the last mean, to take part in the shuffles.
    const int64_t own = first + cuda::Lane() / team.size();
    const int64_t i = cuda::Min(own, means - 1), slice = i / problem.features;
    const double* from = scratch.partial_sums +
                         slice * (scratch.splits - 1) * problem.features + i;
    const double inverse =
        scratch.inverse_totals[slice / scratch.slices_per_line];
    double sum = 0;
    for (int s = team.rank(); s < scratch.splits; s += team.size())
      sum += from[s * problem.features];
    sum = team.Reduce(sum, cuda::Add());
    if (team.rank() == 0 && own < means)
      static_cast<T*>(problem.to)[i] = cuda::FromFloat<T>(sum * inverse);
  }
}

template <typename T, int kSize>
__global__ void __launch_bounds__(kBlock)
    ShareGradients(Problem problem, Scratch scratch, Tiling tiling) {
  using Pack = cuda::Pack<T, kSize>;
  for (int64_t block = blockIdx.x; block < tiling.blocks; block += gridDim.x) {
    const Part part(problem, scratch, tiling, block, kSize);
    if (!part.inside) continue;
    const Pack grad_mean =
        Pack::Load(static_cast<const T*>(problem.from) +
                   part.slice * problem.features + part.feature);
    const float inverse = scratch.inverse_totals[part.line];
    for (int64_t first = part.begin; first < part.end;
         first += kFloatTerms * tiling.down) {
      float shares[kFloatTerms];
#pragma unroll
      for (int i = 0; i < kFloatTerms; ++i) {
        const int64_t s = first + i * tiling.down;
        shares[i] =
            s < part.end
                ? scratch.weights[part.line * problem.steps + s] * inverse
                : 0;
      }
#pragma unroll
      for (int i = 0; i < kFloatTerms; ++i) {
        const int64_t s = first + i * tiling.down;
        if (s >= part.end) break;
        // The share is 0 for padding and NaN in a bad row. Both get a gradient
        // of 0.
        Pack grad;
#pragma unroll
        for (int j = 0; j < kSize; ++j)
          grad.Set(j, shares[i] > 0 ? grad_mean.Get(j) * shares[i] : 0);
        grad.Store(static_cast<T*>(problem.to) + part.offset +
                   s * problem.step_stride());
      }
    }
  }
}

Status LaunchWeights(const Problem& problem, const Scratch& scratch,
                     Stream stream) {
  return VisitMaskType(
      problem.has_mask ? problem.mask_dtype : DType::kBool,
      [&](auto type) -> Status {
        using Mask = decltype(type);
        // VisitTeam is tuned for logits, which load in packs. Weights load one
        // at a time, so a block pays off much sooner.
        SEQOPS_RETURN_IF_ERROR(
            cuda::VisitTeam(problem.steps * 64, [&](auto team) {
              using Team = decltype(team);
              return cuda::Launch("ScaleWeights", ScaleWeights<Mask, Team>,
                                  Team::GridFor(scratch.lines), stream, problem,
                                  scratch);
            }));
        if (std::is_integral_v<Mask> || !problem.mask_for_each_slice) return {};
        return cuda::Launch("SpreadBadLines", SpreadBadLines,
                            cuda::Block::GridFor(problem.batch), stream,
                            problem, scratch);
      });
}

template <typename T, int kSize>
Status LaunchPass(const Problem& problem, const Scratch& scratch,
                  Stream stream) {
  const Tiling tiling(problem, scratch.splits,
                      cuda::PackSizeFor<T>(problem.features), kSize);
  if (!problem.forward) {
    return cuda::Launch("ShareGradients", ShareGradients<T, kSize>,
                        {tiling.blocks}, stream, problem, scratch, tiling);
  }
  SEQOPS_RETURN_IF_ERROR(
      cuda::Launch("SumSteps", SumSteps<T, kSize>,
                   {tiling.blocks, kBlock, kBlock * kSize * sizeof(double)},
                   stream, problem, scratch, tiling));
  if (scratch.splits == 1) return {};
  constexpr int kSplitsForLane = 4;
  const cuda::Lanes team(CeilDiv(scratch.splits, kSplitsForLane));
  return cuda::Launch(
      "AddSplits", AddSplits<T>,
      {CeilDiv(problem.slices() * problem.features * team.size(), kBlock)},
      stream, problem, scratch, team);
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(LaunchWeights(problem, scratch, stream));
  return VisitFloatType(problem.dtype, [&](auto type) {
    using T = decltype(type);
    const bool whole_packs = cuda::PackSizeFor<T>(problem.features) > 1 &&
                             cuda::Misalignment(problem.from) == 0 &&
                             cuda::Misalignment(problem.to) == 0;
    return whole_packs
               ? LaunchPass<T, cuda::kPackSize<T>>(problem, scratch, stream)
               : LaunchPass<T, 1>(problem, scratch, stream);
  });
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));
SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(GradDefinition()));

}  // namespace
}  // namespace seqops::masked_mean
