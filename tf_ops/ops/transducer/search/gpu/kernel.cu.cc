// A transducer's search on a GPU. A round has little work, so what counts is
// that it takes only three launches and no wait: a team reads each cell, a warp
// advances each row, and one block makes the lists. No kernel here fills
// a GPU, so their launch bounds leave them all the registers that they want.

#include <cfloat>
#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/exp.cu.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/ops/transducer/search/beam.h"
#include "tf_ops/ops/transducer/search/end.h"
#include "tf_ops/ops/transducer/search/gpu/check.cu.h"
#include "tf_ops/ops/transducer/search/greedy.h"
#include "tf_ops/ops/transducer/search/lists.h"

namespace seqops::transducer::search {
namespace {

using cuda::kBlock;
using cuda::kWarp;

// A team that is a whole block, so that it can wait for its threads.
template <int kThreads>
struct WholeBlock : cuda::Team<kThreads> {
  static cuda::Grid GridFor(int64_t items) {
    return {items, kThreads, cuda::Block::kWarps * int{sizeof(Pick)}};
  }

  static __device__ __forceinline__ void Sync() { __syncthreads(); }

  static __device__ __forceinline__ void CopyAndPad(const int32_t* from,
                                                    int64_t count, int32_t* to,
                                                    int64_t size) {
    for (int64_t i = threadIdx.x; i < size; i += kThreads) {
      to[i] = i < count ? from[i] : -1;
    }
  }
};

using RowTeam = WholeBlock<kWarp>;
using LargeTeam = WholeBlock<kBlock>;

template <typename Visit>
__device__ __forceinline__ void ForEachRowOfBlock(int64_t batch, Visit visit) {
  for (int64_t row = blockIdx.x; row < batch; row += gridDim.x) visit(row);
}

}  // namespace

namespace start {
namespace {

__global__ void __launch_bounds__(kWarp, 1) StartRows(Problem problem) {
  ForEachRowOfBlock(problem.out.state.batch,
                    [&](int64_t row) { StartRow(RowTeam(), problem, row); });
}

__global__ void __launch_bounds__(kBlock, 1) ListFirstCells(Outputs out) {
  ListCells(LargeTeam(), out);
}

Status Run(const Problem& problem, Workspace&, Stream stream) {
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("StartRows", StartRows,
                                      RowTeam::GridFor(problem.out.state.batch),
                                      stream, problem));
  return cuda::Launch("ListFirstCells", ListFirstCells, LargeTeam::GridFor(1),
                      stream, problem.out);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, NoScratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace start

namespace round {
namespace {

// With more classes, a whole block reads a cell, since a round has too few
// cells to keep a GPU busy with a warp for each.
constexpr int64_t kMostClassesForWarp = 256;

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : readings(problem, workspace), beams(problem, workspace) {}

  Readings readings;
  BeamScratch beams;
};

struct Token {
  constexpr bool Beats(const Token& other) const {
    return logit > other.logit || (logit == other.logit && id < other.id);
  }

  float logit;
  int32_t id;
};

// Each pass finds one more token. All but the first read from the cache.
template <typename Team, typename T>
__device__ __forceinline__ void ReadCell(const Problem& problem,
                                         const Readings& readings,
                                         int64_t reading, const Cell<T>& cell) {
  const auto for_each_token = [&](auto visit) {
#pragma unroll 4
    for (int64_t c = Team::rank(); c < problem.logits.classes;
         c += Team::size()) {
      const float logit = cell.Logit(c);
      if (c != problem.logits.blank) visit(Token{logit, int32_t(c)});
    }
  };
  const auto best_after = [&](Token last) {
    Token best = {-INFINITY, -1};
    for_each_token([&](Token token) {
      if (last.Beats(token) && token.Beats(best)) best = token;
    });
    return Team::Reduce(best, Better());
  };

  Token token = best_after({INFINITY, -1});
  const float max = token.logit;
  // The best token stays out of the sum, where its 1 would swamp the rest.
  float odds = 0;
  for_each_token([&](Token other) {
    const float term = cuda::QuickExp(other.logit - fmaxf(max, -FLT_MAX));
    odds += other.id == token.id ? 0 : term;
  });
  odds = Team::Reduce(odds, cuda::Add());
  const bool is_sound = odds == odds && max < INFINITY;

  for (int k = 0; k < cell.wanted_tokens(); ++k) {
    if (k > 0 && token.id >= 0) token = best_after(token);
    if (Team::rank() == 0) readings.Tokens(reading)[k] = token.id;
  }
  if (Team::rank() >= kWarp) return;
  const Findings found = cell.LookForProbabilities(
      [&](Head head) { return cuda::LookAtFrame(cell.values(), head); });
  if (Team::rank() != 0) return;
  cell.Finish({is_sound ? max : NAN, 1.0 + odds}, found, readings);
}

template <typename Team, typename T>
__global__ void __launch_bounds__(kBlock, 1)
    ReadCells(Problem problem, Readings readings) {
  for (int64_t i = Team::first(); i < readings.count(); i += Team::stride()) {
    const Cell<T> cell(problem, i);
    if (cell.values() != nullptr) {
      ReadCell<Team>(problem, readings, i, cell);
    } else if (Team::rank() == 0) {
      cell.Skip(readings);
    }
  }
}

__global__ void __launch_bounds__(kBlock, 1)
    AdvanceGreedyRows(Problem problem, Readings readings) {
  cuda::ForEachIndex(problem.in.batch, [&](int64_t row) {
    AdvanceGreedily(problem, readings, row);
  });
}

__global__ void __launch_bounds__(kWarp, 1)
    AdvanceBeams(Problem problem, Scratch scratch) {
  ForEachRowOfBlock(problem.in.batch, [&](int64_t row) {
    BeamOfRow<RowTeam>(problem, scratch.readings, scratch.beams, row).Advance();
  });
}

__global__ void __launch_bounds__(kBlock, 1) MakeLists(Problem problem) {
  ListTokens(LargeTeam(), problem);
  ListCells(LargeTeam(), problem.out);
}

template <typename Team>
Status LaunchReadCells(const Problem& problem, const Readings& readings,
                       Stream stream) {
  return VisitFloatType(problem.logits.dtype, [&](auto type) {
    return cuda::Launch("ReadCells", ReadCells<Team, decltype(type)>,
                        Team::GridFor(readings.count()), stream, problem,
                        readings);
  });
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  const int64_t batch = problem.in.batch;
  SEQOPS_RETURN_IF_ERROR(
      problem.logits.classes <= kMostClassesForWarp
          ? LaunchReadCells<cuda::Warp>(problem, scratch.readings, stream)
          : LaunchReadCells<cuda::Block>(problem, scratch.readings, stream));
  SEQOPS_RETURN_IF_ERROR(
      problem.out.is_greedy()
          ? cuda::Launch("AdvanceGreedyRows", AdvanceGreedyRows,
                         {CeilDiv(batch, kBlock)}, stream, problem,
                         scratch.readings)
          : cuda::Launch("AdvanceBeams", AdvanceBeams, RowTeam::GridFor(batch),
                         stream, problem, scratch));
  return cuda::Launch("MakeLists", MakeLists, LargeTeam::GridFor(1), stream,
                      problem);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace round

namespace end {
namespace {

__global__ void __launch_bounds__(kBlock, 1)
    EndRows(Problem problem, Scratch scratch) {
  ForEachRowOfBlock(problem.in.batch, [&](int64_t row) {
    EndRow(LargeTeam(), problem, scratch, row);
  });
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  return cuda::Launch("EndRows", EndRows, LargeTeam::GridFor(problem.in.batch),
                      stream, problem, Scratch(problem, workspace));
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace end
}  // namespace seqops::transducer::search
