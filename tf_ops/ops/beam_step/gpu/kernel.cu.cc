// A step of beam search on a GPU. A few beams would leave most of it idle, so
// each beam's logits are cut into parts, and a warp finds each part's sum and
// best token. Then a warp for each beam lists its best tokens, for which it
// reads again only the parts that have given one. Last, a warp for each row
// merges those lists.

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/beam_step/choice.h"
#include "tf_ops/ops/beam_step/gpu/check.cu.h"

namespace seqops::beam_step {
namespace {

using cuda::kBlock;
using cuda::kWarp;
using cuda::Lane;
using cuda::Warp;

constexpr int kPartSize = 1024;
constexpr int kBeamsInBlock = cuda::Block::kWarps;

struct Part {
  Pick best;  // Of the tokens that have not come up for the list yet.
  // Its share of the softmax, relative to its first best logit. It is NaN if a
  // logit is NaN or +inf.
  float sum;
};

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : parts_in_beam(CeilDiv(problem.vocabulary, kPartSize)),
        list_size(problem.MostContinuations() + 1),
        probabilities(problem.refuse_probabilities, workspace) {
    const int64_t beams = problem.batch * problem.width;
    parts = workspace.Take<Part>(beams * parts_in_beam).data();
    lists = workspace.Take<Candidate>(beams * list_size).data();
    marks = workspace.Take<bool>(beams).data();
    places = workspace.Take<int>(beams).data();
  }

  int parts_in_beam;
  int64_t list_size;  // With the None that ends a list.
  cuda::ProbabilityCheck probabilities;
  Part* parts;       // [B, W, parts_in_beam]
  Candidate* lists;  // [B, W, list_size]
  bool* marks;       // [B, W] Whether the beam marks its row.
  int* places;       // [B, W] How much of each list has been merged.
};

struct Best {
  template <typename T>
  __device__ T operator()(const T& a, const T& b) const {
    return b.Beats(a) ? b : a;
  }
};

// Few tokens come up for a list, so each is looked for only when it does.
__device__ bool IsBanned(const Problem& problem, int64_t row, int64_t beam,
                         int token) {
  const Sequence sequence = problem.SequenceOf(row, beam);
  bool banned = !problem.MayEnd(row, beam) && problem.IsEnd(token);
  for (int64_t i = Lane(); i < sequence.size; i += kWarp) {
    banned |= sequence[i] == token && sequence.WouldRepeat(i);
  }
  return Warp::Any(banned);
}

// A warp reads a part of a beam's logits, with all its loads in flight at once.
// It returns the best of the picks that `admit` accepts.
template <typename T, typename Visit, typename Admit>
__device__ __forceinline__ Pick ReadPart(const Problem& problem, int64_t row,
                                         int64_t beam, int part, Visit visit,
                                         Admit admit) {
  const int first = part * kPartSize;
  Pick own = Pick::None();
  cuda::ForEachPackInOrder<Warp, kPartSize / kWarp / cuda::kPackSize<T>>(
      problem.LogitsOf<T>(row, beam) + first,
      cuda::Min<int64_t>(kPartSize, problem.vocabulary - first),
      [&](int c, const auto& pack) {
        visit(pack);
#pragma unroll
        for (unsigned i = 0; i < cuda::kPackSize<T>; ++i) {
          // Tokens come in rising order, so the first of a tie stays.
          const Pick pick = {pack.Get(i), static_cast<int>(first + c + i)};
          if (pick.logit > own.logit && admit(pick)) own = pick;
        }
      });
  return Warp::Reduce(own, Best());
}

template <typename T>
__global__ void __launch_bounds__(kBlock, 3)
    SumParts(Problem problem, Scratch scratch) {
  const int64_t count = problem.batch * problem.width * scratch.parts_in_beam;
  for (int64_t i = Warp::first(); i < count; i += Warp::stride()) {
    const int64_t beam_in_batch = i / scratch.parts_in_beam;
    const int64_t row = beam_in_batch / problem.width;
    const int64_t beam = beam_in_batch % problem.width;
    if (!problem.IsFree(row, beam)) continue;
    cuda::RunningSoftmax softmax;
    const Pick best = ReadPart<T>(
        problem, row, beam, i % scratch.parts_in_beam,
        [&](const auto& pack) { softmax.Add(pack, 0); },
        [](Pick) { return true; });
    softmax.Raise(best.logit);
    const float sum = Warp::Reduce(softmax.sum, cuda::Add());
    if (Lane() == 0) scratch.parts[i] = {best, sum};
  }
}

// From here on, lane l looks after items l, l + 32 and so on of each array, so
// no lane reads what another of its warp has written.

__device__ __forceinline__ Normalizer CombineParts(const Part* parts,
                                                   int count) {
  cuda::RunningSoftmax whole;
  for (int i = Lane(); i < count; i += kWarp) {
    const Part part = parts[i];
    whole.Raise(part.best.logit);
    whole.sum += part.sum * whole.Term(part.best.logit);
  }
  const float max = whole.Finish<Warp>();
  return {max, logf(Warp::Reduce(whole.sum, cuda::Add()))};
}

// Sets the picks of a free beam's list, and returns their number.
template <typename T>
__device__ __forceinline__ int PickTokens(const Problem& problem, int64_t row,
                                          int64_t beam, Part* parts, int count,
                                          Candidate* list) {
  const auto own_best = [&] {
    Pick best = Pick::None();
    for (int i = Lane(); i < count; i += kWarp)
      best = Best()(best, parts[i].best);
    return best;
  };
  Pick own = own_best();
  for (int size = 0;;) {
    const Pick best = Warp::Reduce(own, Best());
    if (!best.exists()) return size;
    if (!IsBanned(problem, row, beam, best.token)) {
      if (Lane() == size % kWarp) list[size].pick = best;
      if (++size == problem.MostContinuations()) return size;
    }
    const int part = best.token / kPartSize;
    const Pick next = ReadPart<T>(
        problem, row, beam, part, [](const auto&) {},
        [&](Pick pick) { return best.Beats(pick); });
    if (Lane() == part % kWarp) {
      parts[part].best = next;
      own = own_best();
    }
  }
}

template <typename T>
__device__ __forceinline__ void ListBeam(const Problem& problem,
                                         const Scratch& scratch, int64_t row,
                                         int64_t beam) {
  const int64_t index = row * problem.width + beam;
  Candidate* list = scratch.lists + index * scratch.list_size;
  Normalizer normalizer;
  int size = 1;
  if (problem.IsFree(row, beam)) {
    Part* parts = scratch.parts + index * scratch.parts_in_beam;
    normalizer = CombineParts(parts, scratch.parts_in_beam);
    size =
        PickTokens<T>(problem, row, beam, parts, scratch.parts_in_beam, list);
  } else if (Lane() == 0) {
    list[0].pick = OnlyPick(problem, row, beam);
  }
  for (int64_t i = Lane(); i <= size; i += kWarp) {
    list[i] = i < size
                  ? Candidate::Of(problem, row, beam, list[i].pick, normalizer)
                  : Candidate::None();
  }
  if (Lane() == 0)
    scratch.marks[index] = MarksRow(problem, row, beam, normalizer);
}

// Merges a row's lists.
class Merger {
 public:
  __device__ Merger(const Problem& problem, const Scratch& scratch, int64_t row)
      : problem_(problem), scratch_(scratch), first_(row * problem.width) {}

  // Returns false if the row is to be marked.
  __device__ bool Start() {
    bool marked = HasBadSettings(problem_) || scratch_.probabilities.failed();
    for (int64_t beam = Lane(); beam < problem_.width; beam += kWarp) {
      marked |= scratch_.marks[first_ + beam];
      scratch_.places[first_ + beam] = 0;
    }
    FindOwnBest();
    return !Warp::Any(marked);
  }

  __device__ Candidate Next() {
    const Candidate best = Warp::Reduce(own_, Best());
    if (best.exists() && Lane() == best.parent % kWarp) {
      ++scratch_.places[first_ + best.parent];
      FindOwnBest();
    }
    return best;
  }

 private:
  __device__ void FindOwnBest() {
    own_ = Candidate::None();
    for (int64_t i = first_ + Lane(); i < first_ + problem_.width; i += kWarp) {
      own_ = Best()(
          own_, scratch_.lists[i * scratch_.list_size + scratch_.places[i]]);
    }
  }

  const Problem& problem_;
  const Scratch& scratch_;
  const int64_t first_;                // The row's first list.
  Candidate own_ = Candidate::None();  // The best at the head of this lane's.
};

__device__ __forceinline__ void FillRow(const Problem& problem,
                                        const Scratch& scratch, int64_t row) {
  Merger merger(problem, scratch, row);
  RowFiller filler(problem, row, /*writes=*/Lane() == 0);
  if (merger.Start()) {
    filler.Fill([&] { return merger.Next(); });
  } else {
    filler.Mark(problem.defer_refusal && scratch.probabilities.failed()
                    ? kRefused
                    : kMarked);
  }
}

// A block that has a whole row goes on to merge it, which saves a launch.
template <typename T>
__global__ void __launch_bounds__(kBlock, 1)
    ListBeams(Problem problem, Scratch scratch) {
  const int64_t blocks_in_row = CeilDiv(problem.width, kBeamsInBlock);
  for (int64_t i = blockIdx.x; i < problem.batch * blocks_in_row;
       i += gridDim.x) {
    const int64_t row = i / blocks_in_row;
    const int64_t beam =
        i % blocks_in_row * kBeamsInBlock + threadIdx.x / kWarp;
    if (beam < problem.width) ListBeam<T>(problem, scratch, row, beam);
    if (blocks_in_row > 1) continue;
    __syncthreads();
    if (threadIdx.x < kWarp) FillRow(problem, scratch, row);
  }
}

// Each row has a block to itself, since it waits for memory more than it works.
__global__ void __launch_bounds__(kWarp, 1)
    MergeLists(Problem problem, Scratch scratch) {
  for (int64_t row = blockIdx.x; row < problem.batch; row += gridDim.x) {
    FillRow(problem, scratch, row);
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(FreeBeams(problem), stream));
  SEQOPS_RETURN_IF_ERROR(VisitFloatType(problem.dtype, [&](auto type) {
    using T = decltype(type);
    SEQOPS_RETURN_IF_ERROR(cuda::Launch(
        "SumParts", SumParts<T>,
        Warp::GridFor(problem.batch * problem.width * scratch.parts_in_beam),
        stream, problem, scratch));
    return cuda::Launch("ListBeams", ListBeams<T>,
                        {problem.batch * CeilDiv(problem.width, kBeamsInBlock)},
                        stream, problem, scratch);
  }));
  if (problem.width <= kBeamsInBlock) return {};
  return cuda::Launch("MergeLists", MergeLists, {problem.batch, kWarp}, stream,
                      problem, scratch);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::beam_step
