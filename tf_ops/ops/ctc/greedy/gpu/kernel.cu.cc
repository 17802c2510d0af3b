// Greedy decoding on a GPU: the best class of every frame, then what each row
// spells.

#include "tf_ops/ops/ctc/greedy/gpu/kernel.cu.h"

#include <climits>
#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/ctc/common/gpu/check.cu.h"

namespace seqops::ctc::greedy {
namespace {

using cuda::Block;
using cuda::kBlock;

// A team for each frame.
template <typename T, typename Team>
__global__ void __launch_bounds__(kBlock)
    FindBestClasses(FrameProblem problem, BestClasses found) {
  const Logits& logits = problem.logits;
  for (int64_t i = Team::first(); i < logits.batch * logits.time;
       i += Team::stride()) {
    const int64_t row = i / logits.time, t = i - row * logits.time;
    if (!problem.frames.Used(row, t)) continue;
    // This thread's best class stays out of its sum, where its exponential of 1
    // would swamp the rest. A class that was the best joins the sum when a
    // better one turns up. Classes come in rising order, so the first of a tie
    // stays.
    cuda::RunningSoftmax others;
    int best = INT_MAX;
    cuda::ForEachPackInOrder<Team>(
        logits.Frame<T>(row, t), logits.classes, [&](int c, auto pack) {
          const float old_max = others.max;
          float top = old_max;
          unsigned skip = 0;
#pragma unroll
          for (int j = 0; j < decltype(pack)::kSize; ++j) {
            const float x = pack.Get(j);
            if (x > top) {
              top = x;
              best = c + j;
              skip = 1u << j;
            }
          }
          if (skip != 0 && old_max > -INFINITY) others.sum += 1;
          others.Add(pack, skip);
        });
    const float own_max = others.max;
    const float max = others.Finish<Team>();
    const int winner =
        Team::Reduce(own_max == max ? best : INT_MAX, cuda::Least());
    if (best != winner) others.sum += others.Term(own_max);
    const float odds = Team::Reduce(others.sum, cuda::Add());
    if (Team::rank() == 0) {
      found.classes[i] = winner;
      found.costs[i] = max > -INFINITY ? log1pf(odds) : -max;
    }
  }
}

// Merges repeats and drops blanks, with a block for each row.
__global__ void __launch_bounds__(kBlock)
    SpellRows(Problem problem, GpuScratch scratch) {
  const int64_t time = problem.logits.time;
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    const int64_t end = problem.frames.End(row);
    const bool bad = scratch.probabilities.failed() ||
                     !LengthFits(end, problem.frames.time.in_use());
    int* path = scratch.paths + row * time;
    int frames = 0;
    double cost = bad ? NAN : 0;
    for (int64_t first = 0; !bad && first < end; first += kBlock) {
      const int64_t t = first + threadIdx.x;
      const bool used = problem.frames.Used(row, t);
      const int number = Block::Scan(used, frames);
      if (!used) continue;
      path[number] = scratch.best.classes[row * time + t];
      cost += scratch.best.costs[row * time + t];
    }
    // The barriers in this reduction also let each thread read its neighbour's
    // part of the path below.
    cost = Block::Reduce(cost, cuda::Add());

    int32_t* tokens = problem.tokens + row * time;
    int length = 0;
    for (int64_t first = 0; cost < INFINITY && first < frames;
         first += kBlock) {
      const int64_t f = first + threadIdx.x;
      const bool keep = f < frames && path[f] != problem.blank &&
                        (f == 0 || path[f] != path[f - 1]);
      const int place = Block::Scan(keep, length);
      if (keep) tokens[place] = path[f];
    }
    for (int64_t t = length + threadIdx.x; t < time; t += kBlock)
      tokens[t] = -1;
    if (threadIdx.x == 0) {
      problem.lengths[row] = cost != cost ? -1 : length;
      problem.log_probs[row] = 0 - cost;
    }
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  return Queue(problem, GpuScratch(problem, workspace), stream);
}

SEQOPS_REGISTER(cuda::MakeGpuKernel<Problem, GpuScratch, Run, QueueFrameCheck>(
    Definition()));

}  // namespace

Status QueueBestClasses(const FrameProblem& problem, const BestClasses& best,
                        Stream stream) {
  const Logits& logits = problem.logits;
  return VisitFloatType(logits.dtype, [&](auto type) {
    return cuda::VisitTeam(logits.classes, [&](auto team) {
      using Team = decltype(team);
      return cuda::Launch(
          "FindBestClasses", FindBestClasses<decltype(type), Team>,
          Team::GridFor(logits.batch * logits.time), stream, problem, best);
    });
  });
}

Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream) {
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(problem.used_frames(), stream));
  SEQOPS_RETURN_IF_ERROR(QueueBestClasses(problem, scratch.best, stream));
  return cuda::Launch("SpellRows", SpellRows,
                      Block::GridFor(problem.logits.batch), stream, problem,
                      scratch);
}

}  // namespace seqops::ctc::greedy
