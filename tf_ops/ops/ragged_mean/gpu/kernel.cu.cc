// The mean of ragged rows and its gradient on a GPU. A warp sums a short row,
// or one chunk of a long row, so no warp has much more to do than another.

#include <algorithm>
#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/packs.cu.h"
#include "tf_ops/cuda/ragged.cu.h"
#include "tf_ops/ops/masked_mean/op.h"
#include "tf_ops/ops/ragged_mean/gpu/check.cu.h"
#include "tf_ops/ops/ragged_mean/op.h"

namespace seqops::ragged_mean {
namespace {

using cuda::kBlock;
using cuda::kWarp;
using cuda::Warp;
using masked_mean::kFloatTerms;
using masked_mean::kLargestWeight;

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : chunks{std::max<int64_t>(4096 / problem.features, 64)},
        slots(problem.forward ? chunks.SlotOf(problem.steps()) : 0),
        chunk_sums(workspace.Take<double>(slots * problem.features).data()),
        rows_fit(workspace.Take<bool>(1).data()) {}

  Chunks chunks;
  int64_t slots;
  double* chunk_sums;  // [slots, features]
  bool* rows_fit;
};

// A warp's lanes are laid out as [down][across]: `across` lanes take
// neighbouring packs of one step, and `down` such sets take neighbouring steps.
// A tile is the features that `across` lanes cover. As in the masked mean, the
// address changes only the size of the packs, and not the order of a sum.
struct Tiling {
  Tiling(int64_t features, int best_pack_size, int pack_size)
      : pack_size(pack_size) {
    while (across < kWarp && across * best_pack_size < features) across *= 2;
    down = kWarp / across;
    tiles = CeilDiv(features, across * pack_size);
  }

  __device__ __forceinline__ int Level() const { return cuda::Lane() / across; }
  __device__ __forceinline__ int64_t Feature(int64_t tile) const {
    return (tile * across + cuda::Lane() % across) * pack_size;
  }
  // Adds up the values of the lanes that have the same features.
  __device__ __forceinline__ double AddLevels(double sum) const {
    for (int distance = across; distance < kWarp; distance *= 2) {
      sum += cuda::Shuffle(sum, cuda::Lane() ^ distance);
    }
    return sum;
  }

  int pack_size, across = 1, down;
  int64_t tiles;
};

__device__ __forceinline__ double InverseTotal(int64_t length) {
  return length == 0 ? 0 : 1 / (double{kLargestWeight} * length);
}

// The first items are the rows, and the others the slots of chunks.
template <typename T, int kSize>
__global__ void __launch_bounds__(kBlock)
    SumChunks(Problem problem, Scratch scratch, Tiling tiling) {
  using Pack = cuda::Pack<T, kSize>;
  const RaggedRows& rows = problem.rows;
  const Chunks chunks = scratch.chunks;
  if (!*scratch.rows_fit) return;
  for (int64_t i = Warp::first();
       i < (problem.batch() + scratch.slots) * tiling.tiles;
       i += Warp::stride()) {
    const int64_t item = i / tiling.tiles, slot = item - problem.batch();
    // A slot's chunk, if it has one, holds the last step of the slot's range.
    const int64_t probe = (slot + 1) * chunks.size - 1;
    if (probe >= rows.values.in_use()) continue;
    const int64_t row = slot < 0 ? item : rows.RowOf(probe);
    int64_t begin = rows.Begin(row), end = rows.End(row);
    if ((chunks.CountIn(end - begin) == 1) != (slot < 0)) continue;
    if (slot >= 0) {
      begin = probe - (probe - begin) % chunks.size;
      if (begin + chunks.size > end) continue;
      end = chunks.End(begin, end);
    }

    const int64_t feature = tiling.Feature(i % tiling.tiles);
    const bool inside = feature < problem.features;
    double sums[kSize] = {};
    for (int64_t first = begin + tiling.Level(); inside && first < end;
         first += kFloatTerms * tiling.down) {
      // All steps are loaded before any is used, so that the loads overlap.
      Pack packs[kFloatTerms] = {};
#pragma unroll
      for (int k = 0; k < kFloatTerms; ++k) {
        const int64_t step = first + k * tiling.down;
        if (step >= end) continue;
        packs[k] = Pack::Load(static_cast<const T*>(problem.from) +
                              step * problem.features + feature);
      }
#pragma unroll
      for (int j = 0; j < kSize; ++j) {
        float sum = 0;
#pragma unroll
        for (int k = 0; k < kFloatTerms; ++k) {
          sum = fmaf(packs[k].Get(j), kLargestWeight, sum);
        }
        sums[j] += sum;
      }
    }
#pragma unroll
    for (double& sum : sums) sum = tiling.AddLevels(sum);
    if (!inside || tiling.Level() != 0) continue;
    if (slot >= 0) {
      double* to = scratch.chunk_sums + slot * problem.features + feature;
#pragma unroll
      for (int j = 0; j < kSize; ++j) to[j] = sums[j];
    } else {
      const double inverse = InverseTotal(end - begin);
      Pack means;
#pragma unroll
      for (int j = 0; j < kSize; ++j) means.Set(j, sums[j] * inverse);
      means.Store(static_cast<T*>(problem.to) + row * problem.features +
                  feature);
    }
  }
}

// Writes the means of the rows that were cut, or NaN for all if they are bad.
template <typename T>
__global__ void __launch_bounds__(kBlock, 3)
    AddChunks(Problem problem, Scratch scratch, Tiling tiling) {
  const bool fit = *scratch.rows_fit;
  for (int64_t i = Warp::first(); i < problem.batch() * tiling.tiles;
       i += Warp::stride()) {
    const int64_t row = i / tiling.tiles;
    const int64_t begin = fit ? problem.rows.Begin(row) : 0;
    const int64_t length = fit ? problem.rows.End(row) - begin : 0;
    const int64_t count = fit ? scratch.chunks.CountIn(length) : 0;
    if (count == 1) continue;
    const int64_t feature = tiling.Feature(i % tiling.tiles);
    const bool inside = feature < problem.features;
    const int64_t slot = scratch.chunks.SlotOf(begin);
    double sum = 0;
    // One long row has few warps, so each keeps many loads in flight.
    constexpr int kInFlight = 16;
    for (int64_t k = tiling.Level(); inside && k < count;
         k += kInFlight * tiling.down) {
      const double* from =
          scratch.chunk_sums + (slot + k) * problem.features + feature;
      const int left = cuda::Min<int64_t>(count - k, kInFlight * kWarp);
      double terms[kInFlight] = {};
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (j * tiling.down < left) terms[j] = *from;
        from += tiling.down * problem.features;
      }
#pragma unroll
      for (const double term : terms) sum += term;
    }
    sum = tiling.AddLevels(sum);
    if (!inside || tiling.Level() != 0) continue;
    static_cast<T*>(problem.to)[row * problem.features + feature] =
        cuda::FromFloat<T>(fit ? sum * InverseTotal(length) : NAN);
  }
}

// Each lane writes kFloatTerms steps, which mostly belong to one row.
template <typename T, int kSize>
__global__ void __launch_bounds__(kBlock)
    ShareGradients(Problem problem, Scratch scratch, Tiling tiling,
                   int64_t items) {
  using Pack = cuda::Pack<T, kSize>;
  const RaggedRows& rows = problem.rows;
  const int64_t in_use = *scratch.rows_fit ? rows.values.in_use() : 0;
  for (int64_t i = Warp::first(); i < items; i += Warp::stride()) {
    const int64_t feature = tiling.Feature(i % tiling.tiles);
    if (feature >= problem.features) continue;
    int64_t step =
        i / tiling.tiles * kFloatTerms * tiling.down + tiling.Level();
    int64_t end = 0;
    Pack grad = {};
    for (int k = 0; k < kFloatTerms && step < problem.steps();
         ++k, step += tiling.down) {
      if (step >= in_use) {
        grad = {};
      } else if (step >= end) {
        const int64_t row = rows.RowOf(step);
        end = rows.End(row);
        const float share = 1.0f / (end - rows.Begin(row));
        grad = Pack::Load(static_cast<const T*>(problem.from) +
                          row * problem.features + feature);
#pragma unroll
        for (int j = 0; j < kSize; ++j) grad.Set(j, grad.Get(j) * share);
      }
      grad.Store(static_cast<T*>(problem.to) + step * problem.features +
                 feature);
    }
  }
}

template <typename T, int kSize>
Status LaunchPass(const Problem& problem, const Scratch& scratch,
                  Stream stream) {
  const Tiling tiling(problem.features, cuda::PackSizeFor<T>(problem.features),
                      kSize);
  if (!problem.forward) {
    const int64_t items =
        CeilDiv(problem.steps(), kFloatTerms * tiling.down) * tiling.tiles;
    return cuda::Launch("ShareRaggedGradients", ShareGradients<T, kSize>,
                        Warp::GridFor(items), stream, problem, scratch, tiling,
                        items);
  }
  SEQOPS_RETURN_IF_ERROR(cuda::Launch(
      "SumChunks", SumChunks<T, kSize>,
      Warp::GridFor((problem.batch() + scratch.slots) * tiling.tiles), stream,
      problem, scratch, tiling));
  const Tiling of_sums(problem.features, 1, 1);
  return cuda::Launch("AddChunks", AddChunks<T>,
                      Warp::GridFor(problem.batch() * of_sums.tiles), stream,
                      problem, scratch, of_sums);
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(
      cuda::LaunchCheck(problem.rows, scratch.rows_fit, stream));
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
}  // namespace seqops::ragged_mean
