// A step of beam search on the CPU. One pass over a beam's logits sums their
// softmax and notes each block's maximum. Only the few blocks whose maximum is
// high enough are then searched for the best tokens, while they are in cache.

#include <algorithm>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/beam_step/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/beam_step/cpu/normalize-inl.h"
#include "tf_ops/ops/beam_step/cpu/shortlist.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::beam_step::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

template <typename T>
HWY_INLINE void SearchBlock(const T* logits, int64_t first, int64_t end,
                            Shortlist& shortlist) {
  Floats threshold = hn::Set(df, shortlist.threshold());
  const auto search = [&](int64_t c, Floats values) HWY_ATTR {
    const auto high = hn::Ge(values, threshold);
    if (HWY_LIKELY(hn::AllFalse(df, high))) return;
    for (uint64_t lanes = hn::BitsFromMask(df, high); lanes != 0;
         lanes &= lanes - 1) {
      const int32_t token = c + __builtin_ctzll(lanes);
      shortlist.Offer({ToFloat(logits[token]), token});
    }
    threshold = hn::Set(df, shortlist.threshold());
  };
  int64_t c = first;
  for (; c + kFloatLanes <= end; c += kFloatLanes) {
    search(c, LoadFloats(logits + c));
  }
  if (c < end) search(c, LoadLastLogits(logits + c, end - c));
}

template <typename T>
HWY_FLATTEN Normalizer ReadBeam(const Problem& problem, int64_t row,
                                int64_t beam, View<Pick> blocks,
                                Shortlist& shortlist) {
  const T* logits = problem.LogitsOf<T>(row, beam);
  const Normalizer normalizer = Normalize(logits, problem.vocabulary, blocks);
  if (std::isnan(normalizer.max)) return normalizer;
  for (const Pick block : shortlist.ChooseBlocks(blocks)) {
    if (!shortlist.HasRoomFor(block)) break;
    SearchBlock(logits, block.token,
                std::min(block.token + kBlockSize, problem.vocabulary),
                shortlist);
  }
  return normalizer;
}

}  // namespace seqops::beam_step::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::beam_step {
namespace {

// The best candidate that is left in a beam's list, and its place there.
struct Head {
  Candidate candidate;
  int64_t place;
};

int WorkersForLogits(const Problem& problem, int threads) {
  const double beams = problem.batch * problem.width;
  return WorkersFor(
      beams * (problem.vocabulary + 64 * problem.MostContinuations()), threads);
}

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace) {
    const int64_t beams = problem.batch * problem.width;
    const int workers = WorkersForLogits(problem, threads);
    lists = workspace.Take<Pick>(beams, problem.MostContinuations() + 1);
    normalizers = workspace.Take<Normalizer>(beams);
    heads = workspace.Take<Head>(problem.batch, problem.width);
    blocks = workspace.Take<Pick>(
        workers, WholeVectors<Pick>(CeilDiv(problem.vocabulary, kBlockSize)));
    bans = workspace.Take<int64_t>(
        workers,
        WholeVectors<int64_t>(problem.end_count + problem.sequence_size));
  }

  Matrix<Pick> lists;            // [B * W][picks + 1]
  View<Normalizer> normalizers;  // [B * W]
  Matrix<Head> heads;            // [B][W]
  Matrix<Pick> blocks;           // [workers][at least a beam's blocks]
  Matrix<int64_t> bans;          // [workers][at least E + L]
};

void ListBeams(const Problem& problem, const Scratch& scratch,
               ThreadPool& pool) {
  const auto read = VisitFloatType(problem.dtype, [](auto type) {
    return SEQOPS_DISPATCH(ReadBeam<decltype(type)>);
  });
  const int64_t blocks = CeilDiv(problem.vocabulary, kBlockSize);
  const auto list_beams = [&](int64_t first, int64_t last, int worker) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t row = i / problem.width, beam = i % problem.width;
      const View<Pick> list = scratch.lists[i];
      if (problem.IsFree(row, beam)) {
        Shortlist shortlist(problem, row, beam, list, scratch.bans[worker]);
        scratch.normalizers[i] =
            read(problem, row, beam, scratch.blocks[worker].Slice(0, blocks),
                 shortlist);
        shortlist.Finish();
      } else {
        scratch.normalizers[i] = {};
        list[0] = OnlyPick(problem, row, beam);
        list[1] = Pick::None();
      }
    }
  };
  // With fewer logits for each thread, the job ends too soon to sleep through.
  constexpr int64_t kLongJob = 1 << 18;
  const int64_t beams = problem.batch * problem.width;
  const bool is_long = beams * problem.vocabulary >= kLongJob * pool.size();
  ParallelForRanges(pool, WorkersForLogits(problem, pool.size()), beams,
                    list_beams, is_long ? Caller::kMaySleep : Caller::kWorks);
}

void MergeLists(const Problem& problem, const Scratch& scratch, int64_t row) {
  RowFiller filler(problem, row, /*writes=*/true);
  const int64_t first = row * problem.width;
  const auto head_of = [&](int64_t beam, int64_t place) {
    return Head{
        Candidate::Of(problem, row, beam, scratch.lists[first + beam][place],
                      scratch.normalizers[first + beam]),
        place};
  };
  const View<Head> heads = scratch.heads[row];
  bool marked = HasBadSettings(problem);
  for (int64_t beam = 0; beam < problem.width; ++beam) {
    marked |= MarksRow(problem, row, beam, scratch.normalizers[first + beam]);
    heads[beam] = head_of(beam, 0);
  }
  if (marked) return filler.Mark();

  const auto worse = [](const Head& a, const Head& b) {
    return b.candidate.Beats(a.candidate);
  };
  std::make_heap(heads.begin(), heads.end(), worse);
  filler.Fill([&] {
    const Head best = heads[0];
    if (!best.candidate.exists()) return best.candidate;
    std::pop_heap(heads.begin(), heads.end(), worse);
    heads[heads.size() - 1] = head_of(best.candidate.parent, best.place + 1);
    std::push_heap(heads.begin(), heads.end(), worse);
    return best.candidate;
  });
}

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const Scratch scratch(problem, pool.size(), workspace);
  ListBeams(problem, scratch, pool);
  const int workers =
      WorkersFor(128.0 * problem.batch * problem.slots, pool.size());
  ParallelForRanges(pool, workers, problem.batch,
                    [&](int64_t first, int64_t last, int) {
                      for (int64_t row = first; row < last; ++row) {
                        MergeLists(problem, scratch, row);
                      }
                    });
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::beam_step
#endif  // HWY_ONCE
