// A tile's three steps on a GPU.

#include <type_traits>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/common/gpu/steps.cu.h"
#include "tf_ops/ops/transducer/scores/gpu/kernel.cu.h"
#include "tf_ops/ops/transducer/tile/gpu/sums.cu.h"

namespace seqops::transducer::tile {
namespace {

using cuda::kBlock;

// The rule of Cells::Check.
struct CellsAreInOrder {
  int64_t threads() const { return cells.already_checked ? 0 : cells.size; }
  __device__ bool IsBroken() const {
    return cuda::AnyItem(cells.size,
                         [&](int64_t i) { return !cells.IsInOrder(i); });
  }

  Cells cells;
};

template <typename Problem>
Status CheckCells(const Problem& problem, cuda::ValueCheck& check) {
  return check.Require(CellsAreInOrder{problem.cells});
}

// One block copies the cells, or writes only fillers if any is out of order.
__global__ void __launch_bounds__(kBlock)
    CopyIfInOrder(Cells cells, int64_t* to) {
  bool is_bad = false;
  for (int64_t i = threadIdx.x; i < cells.size; i += kBlock)
    is_bad |= !cells.IsInOrder(i);
  is_bad = cuda::Block::Any(is_bad);
  for (int64_t i = threadIdx.x; i < cells.size; i += kBlock)
    to[i] = is_bad ? -1 : cells.indices[i];
}

// The work is queued before bad cells are refused, and its threads would race
// on those. So without the caller's word for them, it gets a safe copy.
class SafeCells {
 public:
  template <typename Problem>
  SafeCells(const Problem& problem, Workspace& workspace)
      : copy_(workspace
                  .Take<int64_t>(
                      problem.cells.already_checked ? 0 : problem.cells.size)
                  .data()) {}

  Status Replace(Cells& cells, Stream stream) const {
    if (cells.already_checked) return {};
    const Cells given = cells;
    cells.indices = copy_;
    return cuda::Launch("CopyIfInOrder", CopyIfInOrder, {1}, stream, given,
                        copy_);
  }

 private:
  int64_t* copy_;
};

template <typename T>
__global__ void __launch_bounds__(kBlock)
    CopyValues(const T* from, int64_t count, T* to) {
  cuda::ForEachIndex(count, [&](int64_t i) { to[i] = from[i]; });
}

template <typename T>
Status CopyUnlessShared(const T* from, int64_t count, T* to, Stream stream) {
  if (from == to) return {};
  return cuda::Launch("CopyValues", CopyValues<T>, ThreadsFor(count), stream,
                      from, count, to);
}

// A warp copies a row, or gives zeros for a negative one.
template <typename Word>
__device__ __forceinline__ void CopyWords(const gather::Side& side, int64_t row,
                                          int64_t i) {
  const int64_t words = side.row_bytes / sizeof(Word);
  const Word* from = reinterpret_cast<const Word*>(side.source);
  Word* to = reinterpret_cast<Word*>(side.gathered) + i * words;
  for (int64_t w = cuda::Lane(); w < words; w += cuda::kWarp) {
    to[w] = row < 0 ? Word{} : __ldg(from + row * words + w);
  }
}

__device__ __forceinline__ void CopyRow(const gather::Side& side, int64_t row,
                                        int64_t i) {
  if (side.row_bytes % cuda::kPackBytes || cuda::Misalignment(side.source) ||
      cuda::Misalignment(side.gathered)) {
    CopyWords<uint16_t>(side, row, i);
  } else {
    CopyWords<uint4>(side, row, i);
  }
}

// Finding a cell takes divisions, and loads that wait for each other. So the
// lanes of a warp find this many at once, and then copy them together.
constexpr int kCellsForWarp = 8;

__global__ void __launch_bounds__(kBlock, 4)
    GatherCells(gather::Problem problem) {
  for (int64_t first = cuda::Warp::first() * kCellsForWarp;
       first < problem.size; first += cuda::Warp::stride() * kCellsForWarp) {
    const int count = cuda::Min<int64_t>(problem.size - first, kCellsForWarp);
    int64_t frame = -1, position = -1;
    if (cuda::Lane() < count) {
      const int64_t cell = problem.SourceOf(first + cuda::Lane());
      problem.Describe(first + cuda::Lane(), cell);
      if (cell >= 0) frame = problem.sizes.FrameOf(cell);
      if (cell >= 0) position = problem.sizes.PositionOf(cell);
    }
    for (int k = 0; k < count; ++k) {
      CopyRow(problem.frames, cuda::Shuffle(frame, k), first + k);
      CopyRow(problem.predictions, cuda::Shuffle(position, k), first + k);
    }
  }
}

Status Gather(const gather::Problem& problem, Workspace&, Stream stream) {
  return cuda::Launch("GatherCells", GatherCells,
                      cuda::Warp::GridFor(CeilDiv(problem.size, kCellsForWarp)),
                      stream, problem);
}

struct ScoreScratch {
  ScoreScratch(const score::Problem& problem, Workspace& workspace)
      : found(workspace
                  .Take<double>(problem.cells.size * problem.logits.columns())
                  .data()),
        probabilities(problem.mark_probabilities, workspace),
        cells(problem, workspace) {}

  double* found;
  cuda::ProbabilityCheck probabilities;
  SafeCells cells;
};

__global__ void __launch_bounds__(kBlock)
    PlaceScores(score::Problem problem, ScoreScratch scratch) {
  cuda::ForEachIndex(problem.cells.size, [&](int64_t i) {
    problem.Place(i, scratch.found, scratch.probabilities.failed());
  });
}

Status Score(score::Problem problem, Workspace& workspace, Stream stream) {
  const ScoreScratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(scratch.cells.Replace(problem.cells, stream));
  const scores::Problem scoring = problem.Scoring(scratch.found);
  SEQOPS_RETURN_IF_ERROR(CopyUnlessShared(
      problem.scores, problem.cells.in_grid * problem.logits.columns(),
      problem.updated, stream));
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(scoring.used_cells(), stream));
  SEQOPS_RETURN_IF_ERROR(scores::Queue(scoring, stream));
  return cuda::Launch("PlaceScores", PlaceScores,
                      ThreadsFor(problem.cells.size), stream, problem, scratch);
}

// Starts a side's sums, and calls `launch(type, pack size)` if it has terms.
template <typename Launch>
Status AddSide(const grad::Side& side, Stream stream, Launch launch) {
  SEQOPS_RETURN_IF_ERROR(CopyUnlessShared(side.sums, side.rows * side.features,
                                          side.updated, stream));
  if (side.terms == nullptr) return {};
  return VisitFloatType(side.dtype, [&](auto type) {
    constexpr int kSize = cuda::kPackSize<decltype(type)>;
    return side.features % kSize || cuda::Misalignment(side.terms)
               ? launch(type, std::integral_constant<int, 1>())
               : launch(type, std::integral_constant<int, kSize>());
  });
}

template <typename T, int kSize>
Status QueueFrames(const grad::Problem& problem, Stream stream) {
  const int64_t strips =
      grad::Strip<T, kSize>::CountFor(problem.frames.features);
  return cuda::Launch("SumFrames", grad::SumFrames<T, kSize>,
                      cuda::Warp::GridFor(problem.cells.size * strips), stream,
                      problem);
}

template <typename T, int kSize>
Status QueuePositions(const grad::Problem& problem, Stream stream) {
  const int64_t strips =
      grad::Strip<T, kSize>::CountFor(problem.positions.features);
  return cuda::Launch(
      "SumPositions", grad::SumPositions<T, kSize>,
      {problem.positions.rows * strips, kBlock, kBlock * kSize * sizeof(float)},
      stream, problem);
}

Status AddGradients(grad::Problem problem, Workspace& workspace,
                    Stream stream) {
  SEQOPS_RETURN_IF_ERROR(
      SafeCells(problem, workspace).Replace(problem.cells, stream));
  SEQOPS_RETURN_IF_ERROR(
      AddSide(problem.frames, stream, [&](auto type, auto size) {
        return QueueFrames<decltype(type), decltype(size)::value>(problem,
                                                                  stream);
      }));
  return AddSide(problem.positions, stream, [&](auto type, auto size) {
    return QueuePositions<decltype(type), decltype(size)::value>(problem,
                                                                 stream);
  });
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<gather::Problem, NoScratch, Gather,
                        CheckNothing<gather::Problem>>(gather::Definition()));
SEQOPS_REGISTER(
    cuda::MakeGpuKernel<score::Problem, ScoreScratch, Score,
                        CheckCells<score::Problem>>(score::Definition()));
SEQOPS_REGISTER(
    cuda::MakeGpuKernel<grad::Problem, SafeCells, AddGradients,
                        CheckCells<grad::Problem>>(grad::Definition()));

}  // namespace
}  // namespace seqops::transducer::tile
