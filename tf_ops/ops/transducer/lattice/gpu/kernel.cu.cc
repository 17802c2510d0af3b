// The lattice on a GPU: the forward-backward algorithm, in three CUDA kernels.
//
//   WeighArcs    turns the scores into weights, so no sweep takes exponentials;
//   SweepStages  runs a row's two sweeps side by side, and gives its loss;
//   OccupyCells  gives each arc its share of the paths, for the gradient.

#include "tf_ops/ops/transducer/lattice/gpu/kernel.cu.h"

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/lattice/gpu/check.cu.h"
#include "tf_ops/ops/transducer/lattice/gpu/sweeps.cu.h"

namespace seqops::transducer::lattice {
namespace {

using cuda::kBlock;

// Calls `visit(place, line)` for each cell, in use or not, with a thread for
// each. Neighbouring threads get neighbours in the layout.
template <typename Visit>
__device__ __forceinline__ void ForEachCell(const Grid& grid,
                                            const Layout& layout, Visit visit) {
  cuda::ForEachIndex(grid.batch * layout.size(), [&](int64_t i) {
    const int64_t lines_before = i / layout.positions;
    const int u = i % layout.positions, line = lines_before % layout.lines;
    const int t = layout.Move(line, -layout.LineOf(layout.StageOf(0, u)));
    if (t < grid.time.bound)
      visit(Place{lines_before / layout.lines, t, u}, line);
  });
}

// It is impossible if no path can take the arc out of this cell.
__device__ __forceinline__ ArcWeight Weigh(const Problem& problem,
                                           const Row& row, Place from, Arc arc,
                                           const double* scores) {
  double score = scores[arc.token_column()];
  if (problem.duration_count > 0) score += scores[arc.duration_column];
  if (!Problem::Exists(arc) || !(score > kImpossibleScore) ||
      from.u + arc.positions > row.labels ||
      from.t + arc.frames + !problem.MayEndPath(arc) > row.frames) {
    return {};
  }
  return ArcWeight::FromLog(score - problem.sigma +
                            arc.positions *
                                problem.Earliness(from.t, row.frames));
}

// The bounds of these kernels ask for few blocks on a multiprocessor, since
// float64's functions would otherwise make the compiler spill registers.
__global__ void __launch_bounds__(kBlock, 3)
    WeighArcs(Problem problem, GpuScratch scratch) {
  const Grid& grid = problem.grid;
  ForEachCell(grid, scratch.layout, [&](Place place, int line) {
    if (!grid.Uses(place.row, place.t, place.u)) return;
    const Row row(problem, scratch, place.row);
    const double* scores =
        problem.scores +
        grid.Cell(place.row, place.t, place.u) * problem.columns();
    bool valid = true;
    for (int k = 0; k < problem.columns(); ++k) valid &= scores[k] < INFINITY;
    for (int a = 0; a < problem.arcs(); ++a) {
      row.layout.At(row.Plane(a), line, place.u) =
          a == 0 && !valid
              ? ArcWeight::Invalid()
              : Weigh(problem, row, place, problem.ArcAt(a), scores);
    }
  });
}

// A block for each row and direction.
template <bool kDurations>
__global__ void __launch_bounds__(kBlock, 1)
    SweepStages(Problem problem, GpuScratch scratch) {
  const Grid& grid = problem.grid;
  bool bad_durations = false;
  for (int64_t j = 0; j < problem.duration_count; ++j) {
    bad_durations |= !LengthFits(problem.durations[j], kLongestDuration);
  }
  for (int64_t i = blockIdx.x; i < grid.batch * (1 + problem.save_for_gradient);
       i += gridDim.x) {
    const bool back = i < grid.batch;
    const int64_t index = back ? i : i - grid.batch;
    const bool bad = bad_durations || grid.IsBad(index);
    Weight total = grid.LabelsOf(index) == 0 ? Certain() : Impossible();
    if (!bad && grid.FramesOf(index) > 0) {
      const Row row(problem, scratch, index);
      const bool invalid =
          __syncthreads_or(kDurations ? SweepWithDurations(problem, row, back)
                                      : SweepStrips(row, back));
      if (back) total = invalid ? Weight{NAN, 0} : row.to_end[0];
    }
    if (!back || threadIdx.x != 0) continue;
    const double loss = -(log(total.mantissa) + total.exponent * M_LN2);
    scratch.totals[index] = bad || loss > kLargestLoss ? Impossible() : total;
    problem.loss[index] = bad ? NAN : problem.Reported(loss);
  }
}

__global__ void __launch_bounds__(kBlock, 3)
    OccupyCells(Problem problem, GpuScratch scratch) {
  const Grid& grid = problem.grid;
  const Layout& layout = scratch.layout;
  ForEachCell(grid, layout, [&](Place place, int line) {
    float* occupancy =
        problem.occupancy +
        grid.Cell(place.row, place.t, place.u) * problem.columns();
    const auto fill = [&](float value) {
      for (int k = 0; k < problem.columns(); ++k) occupancy[k] = value;
    };
    const Weight total = scratch.totals[place.row];
    if (!grid.Uses(place.row, place.t, place.u) ||
        cuda::IsImpossible(total.exponent))
      return fill(0);
    if (total.mantissa != total.mantissa) return fill(NAN);

    const Row row(problem, scratch, place.row);
    const Weight before = layout.At(row.from_start, line, place.u);
    const Weight after = layout.At(row.to_end, line, place.u);
    const double scale = before.mantissa / total.mantissa;
    // The part of all paths that come to this cell, and go on as `rest` does.
    const auto share = [&](Weight rest) {
      constexpr int kBelowAnyFloat = -200;
      const int64_t power = before.exponent + rest.exponent - total.exponent;
      return power < kBelowAnyFloat ? 0
                                    : cuda::Scale(scale * rest.mantissa, power);
    };
    if (share(after) < kNegligibleOccupancy) return fill(0);
    const auto flow = [&](int a) -> double {
      const ArcWeight weight = layout.At(row.Plane(a), line, place.u);
      if (!weight.is_possible()) return 0;
      const Arc arc = problem.ArcAt(a);
      const int to =
          layout.Move(line, layout.StageOf(arc.frames, arc.positions));
      return share(weight * layout.At(row.to_end, to, place.u + arc.positions));
    };
    double blanks = 0, labels = 0;
    for (int a = 0; a < problem.arcs(); a += 2) {
      const double blank = flow(a), label = flow(a + 1);
      blanks += blank, labels += label;
      if (problem.duration_count > 0)
        occupancy[kFirstDuration + a / 2] = blank + label;
    }
    occupancy[kBlankColumn] = blanks;
    occupancy[kLabelColumn] = labels * (1 + problem.fast_emit);
  });
}

bool IsTooLong(const Grid& grid) {
  return grid.cells() > 0 &&
         grid.time.bound + grid.positions.bound > Layout::kMostStages;
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  return Queue(problem, GpuScratch(problem, workspace), stream);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, GpuScratch, Run, QueueCheck>(Definition()));

}  // namespace

GpuScratch::GpuScratch(const Problem& problem, Workspace& workspace) {
  const Grid& grid = problem.grid;
  layout = {!problem.modified, 0, 1};
  if (grid.cells() > 0 && !IsTooLong(grid)) {
    layout.lines = grid.time.bound + 1;
    layout.positions = grid.positions.bound;
  }
  const int64_t nodes = grid.batch * layout.size();
  arcs = workspace.Take<ArcWeight>(nodes * problem.arcs()).data();
  to_end = workspace.Take<Weight>(nodes).data();
  from_start = workspace.Take<Weight>(nodes * problem.save_for_gradient).data();
  totals = workspace.Take<Weight>(grid.batch).data();
}

Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream) {
  const Grid& grid = problem.grid;
  if (IsTooLong(grid)) {
    return Status::Invalid("On a GPU, a row may have at most ",
                           Layout::kMostStages,
                           " frames and positions, but has ", grid.time.bound,
                           " and ", grid.positions.bound, ".");
  }
  const cuda::Grid of_cells = {
      CeilDiv(grid.batch * scratch.layout.size(), kBlock)};
  SEQOPS_RETURN_IF_ERROR(
      cuda::Launch("WeighArcs", WeighArcs, of_cells, stream, problem, scratch));
  // Strips of even width, since every warp of a block slows its steps.
  const int positions = scratch.layout.positions;
  const int threads =
      RoundUp(CeilDiv(positions, CeilDiv(positions, kBlock)), cuda::kWarp);
  SEQOPS_RETURN_IF_ERROR(cuda::Launch(
      "SweepStages",
      problem.duration_count > 0 ? SweepStages<true> : SweepStages<false>,
      {grid.batch * (1 + problem.save_for_gradient), threads,
       Strip::SharedBytes(threads)},
      stream, problem, scratch));
  if (!problem.save_for_gradient) return {};
  return cuda::Launch("OccupyCells", OccupyCells, of_cells, stream, problem,
                      scratch);
}

}  // namespace seqops::transducer::lattice
