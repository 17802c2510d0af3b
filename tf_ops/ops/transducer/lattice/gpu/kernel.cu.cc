// The lattice on a GPU: the forward-backward algorithm, on logarithms in
// float64. The two sweeps of a row run side by side.

#include "tf_ops/ops/transducer/lattice/gpu/kernel.cu.h"

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/team.cu.h"

namespace seqops::transducer::lattice {
namespace {

using cuda::kBlock;

__device__ __forceinline__ double LogAdd(double a, double b) {
  const double high = cuda::Max(a, b), low = cuda::Min(a, b);
  return low == -INFINITY ? high : high + log1p(exp(low - high));
}

// One row's lattice.
struct Row {
  __device__ __forceinline__ Row(const Problem& problem, int64_t index)
      : problem(problem),
        index(index),
        frames(problem.grid.FramesOf(index)),
        labels(problem.grid.LabelsOf(index)) {}

  __device__ __forceinline__ int64_t Cell(int64_t t, int64_t u) const {
    return problem.grid.Cell(index, t, u);
  }

  // The log-weight of an arc that leaves a cell.
  __device__ __forceinline__ double Weight(Arc arc, int64_t t,
                                           int64_t u) const {
    const double* scores = problem.scores + Cell(t, u) * problem.columns();
    double score = scores[arc.token_column()];
    if (problem.duration_count > 0) score += scores[arc.duration_column];
    if (!(score > kImpossibleScore)) return -INFINITY;
    return score - problem.sigma + arc.positions * problem.Earliness(t, frames);
  }

  // The log-weight of the paths from a cell to the end that begin with this
  // arc.
  __device__ __forceinline__ double Leaving(Arc arc, int64_t t, int64_t u,
                                            const double* to_end) const {
    const int64_t next_t = t + arc.frames, next_u = u + arc.positions;
    const bool ends =
        next_t == frames && next_u == labels && problem.MayEndPath(arc);
    if (!Problem::Exists(arc) ||
        !(ends || (next_t < frames && next_u <= labels)))
      return -INFINITY;
    return Weight(arc, t, u) + (ends ? 0 : to_end[Cell(next_t, next_u)]);
  }

  // That of the paths from the start to a cell that end with this arc.
  __device__ __forceinline__ double Arriving(Arc arc, int64_t t, int64_t u,
                                             const double* from_start) const {
    t -= arc.frames, u -= arc.positions;
    if (!Problem::Exists(arc) || t < 0 || u < 0) return -INFINITY;
    return from_start[Cell(t, u)] + Weight(arc, t, u);
  }

  const Problem& problem;
  const int64_t index, frames, labels;
};

// Every arc leads to a later diagonal, so the threads share the cells of one at
// a time. Returns whether this thread has met an invalid score.
__device__ __forceinline__ bool Sweep(const Row& row, bool back,
                                      const GpuScratch& scratch) {
  const Problem& problem = row.problem;
  const int64_t diagonals = row.frames == 0 ? 0 : row.frames + row.labels;
  bool invalid = false;
  for (int64_t step = 0; step < diagonals; ++step) {
    const int64_t n = back ? diagonals - 1 - step : step;
    for (int64_t u = cuda::Max<int64_t>(n - row.frames + 1, 0) + threadIdx.x;
         u <= cuda::Min(n, row.labels); u += kBlock) {
      const int64_t t = n - u, cell = row.Cell(t, u);
      double sum = !back && n == 0 ? 0 : -INFINITY;
      for (int a = 0; a < problem.arcs(); ++a) {
        const Arc arc = problem.ArcAt(a);
        sum = LogAdd(sum, back ? row.Leaving(arc, t, u, scratch.to_end)
                               : row.Arriving(arc, t, u, scratch.from_start));
      }
      (back ? scratch.to_end : scratch.from_start)[cell] = sum;
      for (int64_t k = 0; k < problem.columns(); ++k) {
        invalid |= !(problem.scores[cell * problem.columns() + k] < INFINITY);
      }
    }
    __syncthreads();
  }
  return invalid;
}

// A block for each row and direction. The bounds here are as for ScoreCells.
__global__ void __launch_bounds__(kBlock, 2)
    SweepDiagonals(Problem problem, GpuScratch scratch) {
  bool bad_durations = false;
  for (int64_t j = 0; j < problem.duration_count; ++j) {
    bad_durations |= !LengthFits(problem.durations[j], kLongestDuration);
  }
  const int64_t batch = problem.grid.batch;
  for (int64_t i = blockIdx.x; i < batch * (1 + problem.save_for_gradient);
       i += gridDim.x) {
    const bool back = i < batch;
    const Row row(problem, i % batch);
    const bool bad = bad_durations || problem.grid.IsBad(row.index);
    const bool invalid = cuda::Block::Any(!bad && Sweep(row, back, scratch));
    if (!back || threadIdx.x != 0) continue;
    double total = -INFINITY;
    if (!bad && row.frames > 0)
      total = invalid ? NAN : scratch.to_end[row.Cell(0, 0)];
    if (!bad && row.frames == 0 && row.labels == 0) total = 0;
    scratch.totals[row.index] = total;
    problem.loss[row.index] = bad ? NAN : problem.Reported(-total);
  }
}

// A thread for each cell.
__global__ void __launch_bounds__(kBlock, 2)
    OccupyCells(Problem problem, GpuScratch scratch) {
  const Grid& grid = problem.grid;
  for (int64_t cell = int64_t{blockIdx.x} * kBlock + threadIdx.x;
       cell < grid.cells(); cell += int64_t{gridDim.x} * kBlock) {
    const auto [index, t, u] = grid.PlaceOf(cell);
    float* occupancy = problem.occupancy + cell * problem.columns();
    const bool used = grid.Uses(index, t, u);
    const double total = scratch.totals[index];
    if (!used || !(total >= -kLargestLoss) ||
        exp(scratch.from_start[cell] + scratch.to_end[cell] - total) <
            kNegligibleOccupancy) {
      for (int64_t k = 0; k < problem.columns(); ++k)
        occupancy[k] = used && total != total ? NAN : 0;
      continue;
    }
    const Row row(problem, index);
    const double before = scratch.from_start[cell] - total;
    double blanks = 0, labels = 0;
    for (int a = 0; a < problem.arcs(); a += 2) {
      const double blank =
          exp(before + row.Leaving(problem.ArcAt(a), t, u, scratch.to_end));
      const double label =
          exp(before + row.Leaving(problem.ArcAt(a + 1), t, u, scratch.to_end));
      blanks += blank, labels += label;
      if (problem.duration_count > 0)
        occupancy[kFirstDuration + a / 2] = blank + label;
    }
    occupancy[kBlankColumn] = blanks;
    occupancy[kLabelColumn] = labels * (1 + problem.fast_emit);
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  return Queue(problem, GpuScratch(problem, workspace), stream);
}

SEQOPS_REGISTER(MakeGpuKernel<Problem, GpuScratch, Run>(Definition()));

}  // namespace

Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream) {
  const Grid& grid = problem.grid;
  SEQOPS_RETURN_IF_ERROR(cuda::Launch(
      "SweepDiagonals", SweepDiagonals,
      cuda::Block::GridFor(grid.batch * (1 + problem.save_for_gradient)),
      stream, problem, scratch));
  if (!problem.save_for_gradient) return {};
  return cuda::Launch("OccupyCells", OccupyCells,
                      {CeilDiv(grid.cells(), kBlock)}, stream, problem,
                      scratch);
}

}  // namespace seqops::transducer::lattice
