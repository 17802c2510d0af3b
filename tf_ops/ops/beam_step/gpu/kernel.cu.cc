// A step of beam search on a GPU. A few beams would leave most of it idle, so
// each beam's logits are cut into parts, and a warp lists the best tokens of
// each part. Then a warp for each row merges its lists.

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/beam_step/choice.h"

namespace seqops::beam_step {
namespace {

using cuda::kBlock;
using cuda::kWarp;
using cuda::Lane;
using cuda::Warp;

constexpr int64_t kPartSize = 1024;

// A part's share of the softmax: its sum is relative to its own maximum.
struct PartSum {
  float max, sum;
};

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : parts(cuda::Max<int64_t>(CeilDiv(problem.vocabulary, kPartSize), 1)),
        list_size(cuda::Min(problem.MostContinuations(), kPartSize) + 1),
        probabilities(problem.refuse_probabilities, workspace) {
    const int64_t beams = problem.batch * problem.width;
    lists = workspace.Take<Pick>(beams * parts * list_size).data();
    sums = workspace.Take<PartSum>(beams * parts).data();
    places = workspace.Take<int>(beams * parts).data();
    normalizers = workspace.Take<Normalizer>(beams * parts).data();
  }

  int64_t parts;      // In a beam.
  int64_t list_size;  // With the None that ends a list.
  cuda::ProbabilityCheck probabilities;
  Pick* lists;    // [B, W, parts, list_size]
  PartSum* sums;  // [B, W, parts]
  int* places;    // [B, W, parts] How much of each list has been merged.
  // [B, W, parts] Each list has a copy of its beam's, so that no thread reads
  // what another has written.
  Normalizer* normalizers;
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

// Raises `best` to the best of a pack's picks that are worse than `limit`.
template <typename Pack>
__device__ __forceinline__ void KeepBest(const Pack& pack, int first_token,
                                         Pick limit, Pick& best) {
#pragma unroll
  for (int i = 0; i < Pack::kSize; ++i) {
    const Pick pick = {pack.Get(i), first_token + i};
    if (pick.Beats(best) && limit.Beats(pick)) best = pick;
  }
}

template <typename T>
__device__ PartSum ListPart(const Problem& problem, int64_t row, int64_t beam,
                            int first, Pick* list, int64_t capacity) {
  const T* logits = problem.LogitsOf<T>(row, beam) + first;
  const int count = cuda::Min(kPartSize, problem.vocabulary - first);
  cuda::RunningSoftmax softmax;
  Pick own = Pick::None();
  cuda::ForEachPack<Warp>(logits, count, true, [&](int c, auto pack) {
    softmax.Add(pack, 0);
    KeepBest(pack, first + c, {INFINITY, 0}, own);
  });
  const float max = softmax.Finish<Warp>();
  const float sum = Warp::Reduce(softmax.sum, cuda::Add());

  int64_t size = 0;
  while (size < capacity) {
    const Pick best = Warp::Reduce(own, Best());
    if (!best.exists()) break;
    if (!IsBanned(problem, row, beam, best.token)) {
      if (Lane() == 0) list[size] = best;
      ++size;
    }
    if (own.token != best.token || size == capacity) continue;
    // The winner looks for its next best among its logits, which are in cache.
    own = Pick::None();
    cuda::ForEachPack<Warp>(logits, count, true, [&](int c, auto pack) {
      KeepBest(pack, first + c, best, own);
    });
  }
  if (Lane() == 0) list[size] = Pick::None();
  return {max, sum};
}

template <typename T>
__global__ void __launch_bounds__(kBlock)
    ListParts(Problem problem, Scratch scratch) {
  const int64_t count = problem.batch * problem.width * scratch.parts;
  for (int64_t i = Warp::first(); i < count; i += Warp::stride()) {
    const int64_t part = i % scratch.parts, beam_in_batch = i / scratch.parts;
    const int64_t row = beam_in_batch / problem.width;
    const int64_t beam = beam_in_batch % problem.width;
    Pick* list = scratch.lists + i * scratch.list_size;
    if (problem.IsFree(row, beam)) {
      const PartSum sum = ListPart<T>(problem, row, beam, part * kPartSize,
                                      list, scratch.list_size - 1);
      if (Lane() == 0) scratch.sums[i] = sum;
    } else if (Lane() == 0) {
      list[0] = part == 0 ? OnlyPick(problem, row, beam) : Pick::None();
      list[1] = Pick::None();
    }
  }
}

__device__ Normalizer CombineParts(const PartSum* sums, int64_t parts) {
  cuda::RunningSoftmax whole;
  for (int64_t i = Lane(); i < parts; i += kWarp) {
    const PartSum part = sums[i];
    whole.Raise(part.max);
    whole.sum += part.sum * whole.Term(part.max);
  }
  const float max = whole.Finish<Warp>();
  return {max, logf(Warp::Reduce(whole.sum, cuda::Add()))};
}

// Merges a row's lists. Thread l looks after lists l, l + 32, and so on.
class Merger {
 public:
  __device__ Merger(const Problem& problem, const Scratch& scratch, int64_t row)
      : problem_(problem),
        scratch_(scratch),
        row_(row),
        count_(problem.width * scratch.parts),
        first_(row * count_) {}

  // Returns false if the row is to be marked.
  __device__ bool Start() {
    const int64_t parts = scratch_.parts;
    bool marked = HasBadSettings(problem_) || scratch_.probabilities.failed();
    for (int64_t beam = 0; beam < problem_.width; ++beam) {
      const int64_t begin = beam * parts;
      const Normalizer normalizer =
          problem_.IsFree(row_, beam)
              ? CombineParts(scratch_.sums + first_ + begin, parts)
              : Normalizer();
      marked |= MarksRow(problem_, row_, beam, normalizer);
      for (int64_t i = begin + ((Lane() - begin) & (kWarp - 1));
           i < begin + parts; i += kWarp) {
        scratch_.normalizers[first_ + i] = normalizer;
        scratch_.places[first_ + i] = 0;
      }
    }
    FindOwnBest();
    return !marked;
  }

  __device__ Candidate Next() {
    const Candidate best = Warp::Reduce(own_, Best());
    if (best.exists() && !best.Beats(own_)) {
      ++scratch_.places[first_ + own_list_];
      FindOwnBest();
    }
    return best;
  }

 private:
  __device__ void FindOwnBest() {
    own_ = Candidate::None();
    for (int64_t i = Lane(); i < count_; i += kWarp) {
      const int64_t list = first_ + i;
      const Pick pick =
          scratch_.lists[list * scratch_.list_size + scratch_.places[list]];
      const Candidate head = Candidate::Of(problem_, row_, i / scratch_.parts,
                                           pick, scratch_.normalizers[list]);
      if (head.Beats(own_)) own_ = head, own_list_ = i;
    }
  }

  const Problem& problem_;
  const Scratch& scratch_;
  const int64_t row_;
  const int64_t count_, first_;        // The row's lists.
  Candidate own_ = Candidate::None();  // The best at the head of this thread's.
  int64_t own_list_ = 0;
};

// Each row has a block to itself, since it waits for memory more than it works.
__global__ void __launch_bounds__(kWarp)
    MergeLists(Problem problem, Scratch scratch) {
  for (int64_t row = blockIdx.x; row < problem.batch; row += gridDim.x) {
    Merger merger(problem, scratch, row);
    RowFiller filler(problem, row, /*writes=*/Lane() == 0);
    if (merger.Start()) {
      filler.Fill([&] { return merger.Next(); });
    } else {
      filler.Mark();
    }
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(
      scratch.probabilities.Start(FreeBeams(problem), stream));
  SEQOPS_RETURN_IF_ERROR(VisitFloatType(problem.dtype, [&](auto type) {
    return cuda::Launch(
        "ListParts", ListParts<decltype(type)>,
        Warp::GridFor(problem.batch * problem.width * scratch.parts), stream,
        problem, scratch);
  }));
  return cuda::Launch("MergeLists", MergeLists, {problem.batch, kWarp}, stream,
                      problem, scratch);
}

SEQOPS_REGISTER(MakeGpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::beam_step
