// gather_tree on a GPU, with a block for each row.

#include "tf_ops/core/limits.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/team.cu.h"
#include "tf_ops/ops/gather_tree/gpu/check.cu.h"
#include "tf_ops/ops/gather_tree/op.h"

namespace seqops::gather_tree {
namespace {

using cuda::kBlock;
using cuda::kWarp;

// Sets every `stride`-th step of a beam, from `first` on.
template <typename Id>
__device__ __forceinline__ void FillBeam(const Problem& problem, int64_t row,
                                         int64_t beam, int64_t first,
                                         int stride, Id value) {
  for (int64_t step = first; step < problem.time; step += stride) {
    static_cast<Id*>(problem.beams)[problem.Offset(step, row) + beam] = value;
  }
}

// TraceByDoubling takes time in proportion to the beams, and with more than
// these it gains nothing.
constexpr int kMostBeams = 64;
constexpr int kMostThreads = 1024, kStepsForThread = 4;

struct Shared {
  // [depth][beam] of a tile, twice, so that a round needs only one barrier.
  uint8_t slots[2][kMostThreads * kStepsForThread];
  uint8_t next_slots[kMostBeams];  // Each beam's, at the top of the next tile.
  int first_ends[kMostBeams];
};

// The block's threads are laid out as [levels][beams]. They take a row's steps
// in tiles, from the last. A step's depth is how far it lies before the tile's
// top, and a thread has every `levels`-th depth of its beam.
template <typename Id, typename Parent>
class TileTracer {
 public:
  __device__ __forceinline__ explicit TileTracer(const Problem& problem)
      : problem_(problem),
        shared_(*cuda::SharedMemory<Shared>()),
        width_(problem.beam_width),
        levels_(blockDim.x / width_),
        level_(threadIdx.x / width_),
        beam_(threadIdx.x % width_),
        end_token_(problem.end_token[0]) {}

  __device__ __forceinline__ void TraceRow(int64_t row) const {
    const int length = problem_.Length(row), tile = levels_ * kStepsForThread;
    if (level_ == 0) {
      shared_.next_slots[beam_] = beam_;
      shared_.first_ends[beam_] = length;
    }
    bool bad = !problem_.EndTokenFits();
    for (int top = length - 1; top >= 0; top -= tile) {
      __syncthreads();
      bad |= TraceTile(row, top, cuda::Min(top + 1, tile));
    }
    bad = __syncthreads_or(bad);
    if (level_ < levels_) {
      const int first = bad ? 0 : shared_.first_ends[beam_];
      FillBeam<Id>(problem_, row, beam_, int64_t{first} + level_, levels_,
                   bad ? -1 : end_token_);
    }
    __syncthreads();  // The next row overwrites the ends.
  }

 private:
  // Returns whether one of this thread's steps has a bad parent.
  __device__ __forceinline__ bool TraceTile(int64_t row, int top,
                                            int size) const {
    const int64_t first = problem_.Offset(top, row);
    const int64_t stride = problem_.Offset(1, 0);
    const auto* ids = static_cast<const Id*>(problem_.step_ids.data) + first;
    const auto* parents =
        static_cast<const Parent*>(problem_.parent_ids.data) + first;
    Id* beams = static_cast<Id*>(problem_.beams) + first;
    // A thread that has no k-th step still reads for one, as a branch would
    // keep its loads from overlapping. It writes only for a step that it
    // `owns`.
    const auto for_each_step = [&](auto visit) {
#pragma unroll
      for (int k = 0; k < kStepsForThread; ++k) {
        const int depth = level_ + k * levels_;
        visit(k, cuda::Min(depth, size - 1), level_ < levels_ && depth < size);
      }
    };
    // A bad parent matters only if a beam follows it, which is checked below.
    const auto to_slot = [&](Parent p) -> int {
      return problem_.IsBeam(p) ? p : 0;
    };

    // A slot is that of the path which has this thread's beam as its slot
    // `reach` steps later. If that is past the top, it is the beam's own.
    int slots[kStepsForThread];
    for_each_step([&](int k, int depth, bool) {
      slots[k] = to_slot(parents[beam_ - cuda::Max(depth - 1, 0) * stride]);
    });
    if (level_ == 0) slots[0] = shared_.next_slots[beam_];
    for (int reach = 1, round = 0; reach < size; reach *= 2, ++round) {
      uint8_t* all = shared_.slots[round % 2];
      for_each_step([&](int k, int depth, bool owns) {
        if (owns) all[depth * width_ + beam_] = slots[k];
      });
      __syncthreads();
      for_each_step([&](int k, int depth, bool) {
        const int later = all[cuda::Max(depth - reach, 0) * width_ + beam_];
        const int slot = all[depth * width_ + later];
        if (depth >= reach) slots[k] = slot;
      });
    }

    Id found[kStepsForThread];
    Parent followed[kStepsForThread];
    for_each_step([&](int k, int depth, bool) {
      found[k] = ids[slots[k] - depth * stride];
      followed[k] = parents[slots[k] - depth * stride];
    });
    bool bad = false;
    for_each_step([&](int k, int depth, bool owns) {
      bad |= owns & (depth < top) & !problem_.IsBeam(followed[k]);
      if (owns) beams[beam_ - depth * stride] = found[k];
      if (owns & (found[k] == end_token_))
        atomicMin(&shared_.first_ends[beam_], top - depth);
      if (owns & (depth == size - 1))
        shared_.next_slots[beam_] = to_slot(followed[k]);
    });
    return bad;
  }

  const Problem& problem_;
  Shared& shared_;
  const int width_, levels_, level_, beam_;
  const Id end_token_;
};

// No load waits for a parent: a block loads a tile's parents at once, and then
// doubles their reach in each round.
template <typename Id, typename Parent>
__global__ void __launch_bounds__(kMostThreads, 1)
    TraceByDoubling(Problem problem) {
  const TileTracer<Id, Parent> tracer(problem);
  for (int64_t row = blockIdx.x; row < problem.batch; row += gridDim.x) {
    tracer.TraceRow(row);
  }
}

// For more beams, with a thread for each.
template <typename Id>
__global__ void __launch_bounds__(kBlock) TraceStepByStep(Problem problem) {
  const Id end_token = problem.end_token[0];
  for (int64_t row = blockIdx.x; row < problem.batch; row += gridDim.x) {
    const int64_t length = problem.Length(row);
    bool bad = !problem.EndTokenFits();
    for (int64_t beam = threadIdx.x; beam < problem.beam_width;
         beam += kBlock) {
      int64_t first_end = length, slot = beam;
      for (int64_t step = length - 1; step >= 0 && !bad; --step) {
        const int64_t offset = problem.Offset(step, row);
        const Id id =
            static_cast<const Id*>(problem.step_ids.data)[offset + slot];
        slot = step > 0 ? problem.parent_ids[offset + slot] : 0;
        static_cast<Id*>(problem.beams)[offset + beam] = id;
        if (id == end_token) first_end = step;
        bad = !problem.IsBeam(slot);
      }
      FillBeam(problem, row, beam, first_end, 1, end_token);
    }
    if (!cuda::Block::Any(bad)) continue;
    for (int64_t beam = threadIdx.x; beam < problem.beam_width;
         beam += kBlock) {
      FillBeam<Id>(problem, row, beam, 0, 1, -1);
    }
  }
}

template <typename Function>
Status VisitTypeOf(Ints ints, Function function) {
  return VisitIntType(ints.is_int64 ? DType::kInt64 : DType::kInt32, function);
}

Status Run(const Problem& problem, Workspace&, Stream stream) {
  return VisitTypeOf(problem.step_ids, [&](auto id) {
    using Id = decltype(id);
    if (problem.beam_width > kMostBeams || problem.time > kLargestIndex) {
      return cuda::Launch("TraceStepByStep", TraceStepByStep<Id>,
                          {problem.batch}, stream, problem);
    }
    const int threads = cuda::Min<int64_t>(
        RoundUp(CeilDiv(problem.time, kStepsForThread) * problem.beam_width,
                kWarp),
        kMostThreads);
    return VisitTypeOf(problem.parent_ids, [&](auto parent) {
      return cuda::Launch(
          "TraceByDoubling", TraceByDoubling<Id, decltype(parent)>,
          {problem.batch, threads, sizeof(Shared)}, stream, problem);
    });
  });
}

SEQOPS_REGISTER(cuda::MakeGpuKernel<ProblemWithParents, NoScratch, Run,
                                    QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::gather_tree
