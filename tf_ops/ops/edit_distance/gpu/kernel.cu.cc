// Edit distance on a GPU, with a block for each row. It takes the reference in
// strips of 32 bands. The block gives equal units equal ids, and then one warp
// sweeps the strip, with a band in each lane. Each lane runs a few columns
// behind the lane above it, so 32 bands take hardly longer than one.

#include "tf_ops/ops/edit_distance/gpu/kernel.cu.h"

#include "tf_ops/core/hash.h"
#include "tf_ops/cuda/ragged.cu.h"
#include "tf_ops/ops/edit_distance/band.h"

namespace seqops::edit_distance {
namespace {

using cuda::Block;
using cuda::kBlock;
using cuda::kWarp;
using Word = unsigned;

constexpr int kRows = Band<Word>::kRows;
constexpr int kStripUnits = kWarp * kRows;
// A lane crosses this many columns between two shuffles. Their changes, of two
// bits each, fill a uint16_t.
constexpr int kSpan = 8;

__device__ __forceinline__ bool IsValid(const Side& side,
                                        const SideScratch& scratch,
                                        int64_t row) {
  return side.is_ragged()
             ? *scratch.rows_fit
             : LengthFits(side.Size(row), side.ragged.values.in_use());
}

// One side's row. All threads of the block make it together.
struct Row {
  __device__ __forceinline__ Row(const Problem& problem, const Side& side,
                                 const SideScratch& scratch, int64_t row)
      : tokens(scratch.tokens + side.Begin(row)),
        starts(scratch.starts + side.Begin(row)) {
    const int64_t begin = side.Begin(row), given = side.Size(row);
    for (int64_t first = 0; first < given; first += kBlock) {
      const int64_t i = first + threadIdx.x;
      const int64_t token = i < given ? side.tokens[begin + i] : 0;
      const bool keep = i < given && !side.IsPadding(token);
      const int place = Block::Scan(keep, size);
      if (keep) tokens[place] = token;
    }
    __syncthreads();
    for (int64_t first = 0; first < size; first += kBlock) {
      const int64_t i = first + threadIdx.x;
      const bool is_start = problem.by_words()
                                ? InWord(problem, i) && !InWord(problem, i - 1)
                                : i < size;
      const int place = Block::Scan(is_start, units);
      if (is_start) starts[place] = i;
    }
    __syncthreads();
  }

  __device__ __forceinline__ bool InWord(const Problem& problem,
                                         int64_t i) const {
    return i >= 0 && i < size && tokens[i] != problem.separator;
  }

  // Whether a unit of this row equals one of another.
  __device__ __forceinline__ bool Equals(const Problem& problem, int unit,
                                         const Row& other,
                                         int other_unit) const {
    if (!problem.by_words()) return tokens[unit] == other.tokens[other_unit];
    for (int i = starts[unit], j = other.starts[other_unit];; ++i, ++j) {
      const bool ours = InWord(problem, i), theirs = other.InWord(problem, j);
      if (!ours || !theirs) return ours == theirs;
      if (tokens[i] != other.tokens[j]) return false;
    }
  }

  __device__ __forceinline__ uint64_t Hash(const Problem& problem,
                                           int unit) const {
    if (!problem.by_words()) return tokens[unit] * kGoldenRatio;
    uint64_t hash = 0;
    for (int i = starts[unit]; InWord(problem, i); ++i) {
      hash = ((hash ^ hash >> 32) + tokens[i] + 1) * kGoldenRatio;
    }
    return hash;
  }

  int64_t* tokens;
  int* starts;
  int size = 0, units = 0;
};

// What the block knows of the reference's units from `top` on. A unit's id is
// the place in the strip of one unit that equals it, or else kAbsent.
class Strip {
  static constexpr int kAbsent = kStripUnits;
  static constexpr int kSlotBits = 11, kSlots = 1 << kSlotBits;
  static_assert(kSlots >= 2 * kStripUnits);
  static constexpr int kBase = 32;

 public:
  struct Tables {
    int ids[kSlots];  // A hash table.
    // For each value of an id's two digits and each band, the band's units that
    // have that digit. A table of whole ids would not fit in shared memory.
    Word low[kBase][kWarp], high[kAbsent / kBase + 1][kWarp];
  };

  // All threads of the block make it together.
  __device__ __forceinline__ Strip(const Problem& problem, const Row& reference,
                                   int top)
      : problem_(problem),
        reference_(reference),
        top_(top),
        size_(cuda::Min(reference.units - top, kStripUnits)),
        tables_(*cuda::SharedMemory<Tables>()) {
    for (int i = threadIdx.x; i < kSlots; i += kBlock) tables_.ids[i] = kAbsent;
    for (int digit = threadIdx.x / kWarp; digit <= kAbsent / kBase;
         digit += Block::kWarps) {
      if (digit < kBase) tables_.low[digit][cuda::Lane()] = 0;
      tables_.high[digit][cuda::Lane()] = 0;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < size_; i += kBlock) {
      // Which of several equal units wins a slot does not change the distance.
      const int found = Find(reference, top + i, [&](int& slot) {
        return atomicCAS(&slot, kAbsent, i);
      });
      const int id = found == kAbsent ? i : found;
      atomicOr(&tables_.low[id % kBase][i / kRows], 1u << i % kRows);
      atomicOr(&tables_.high[id / kBase][i / kRows], 1u << i % kRows);
    }
    __syncthreads();
  }

  __device__ __forceinline__ int IdOf(const Row& row, int unit) const {
    return Find(row, unit, [](int& slot) { return slot; });
  }

  // The units of this lane's band that have an id.
  __device__ __forceinline__ Word Matches(unsigned id) const {
    return tables_.low[id % kBase][cuda::Lane()] &
           tables_.high[id / kBase][cuda::Lane()];
  }

  __device__ __forceinline__ bool is_first() const { return top_ == 0; }
  __device__ __forceinline__ int size() const { return size_; }

 private:
  template <typename Read>
  __device__ __forceinline__ int Find(const Row& row, int unit,
                                      Read read) const {
    for (unsigned slot = row.Hash(problem_, unit) >> (64 - kSlotBits);;
         slot = (slot + 1) % kSlots) {
      const int id = read(tables_.ids[slot]);
      if (id == kAbsent || row.Equals(problem_, unit, reference_, top_ + id))
        return id;
    }
  }

  const Problem& problem_;
  const Row& reference_;
  const int top_, size_;
  Tables& tables_;
};

// A warp sweeps a strip, and returns the sum of the differences down its last
// column. `changes` has those of the row above for each span of columns, and
// gets those of the strip's last row.
__device__ __forceinline__ int Sweep(const Strip& strip, const uint16_t* ids,
                                     unsigned columns, uint16_t* changes) {
  constexpr unsigned kAllRise = 0x5555 * kRises;
  const int lane = cuda::Lane(), spans = CeilDiv(columns, kSpan);
  const int last_lane = (strip.size() - 1) / kRows;
  Band<Word> band;
  unsigned next_ids[kSpan] = {}, next_from_top = kAllRise, below = 0;
  // Each step loads what the next will need, so that none waits for memory.
  // Outside the table a lane works too and drops the result, as branches would
  // keep the loads and the columns from overlapping.
  for (int step = -1; spans > 0 && step < spans + last_lane; ++step) {
    const int span = step - lane;
    const unsigned from_lane = cuda::Shuffle(below, cuda::Max(lane - 1, 0));
    const unsigned above = lane == 0 ? next_from_top : from_lane;
    // A negative column wraps around, to a number past the last.
    const unsigned first = span * unsigned{kSpan};
    Word matches[kSpan];
#pragma unroll
    for (int i = 0; i < kSpan; ++i) {
      matches[i] = strip.Matches(next_ids[i]);
      next_ids[i] = ids[cuda::Min(first + kSpan + i, columns - 1)];
    }
    if (lane == 0 && !strip.is_first() && span + 1 < spans)
      next_from_top = changes[span + 1];
    below = 0;
#pragma unroll
    for (int i = 0; i < kSpan; ++i) {
      Band<Word> moved = band;
      below |= moved.Advance(matches[i], above >> 2 * i & 3) << 2 * i;
      if (first + i < columns) band = moved;
    }
    if (lane == kWarp - 1 && first < columns) changes[span] = below;
  }
  const Word rows = Band<Word>::FirstRows(strip.size() - lane * kRows);
  return cuda::Warp::Reduce(
      __popc(band.rises & rows) - __popc(band.falls & rows), cuda::Add());
}

__global__ void __launch_bounds__(kBlock, 2)
    MeasureRows(Problem problem, GpuScratch scratch) {
  for (int64_t row = blockIdx.x; row < problem.batch; row += gridDim.x) {
    if (!IsValid(problem.hypotheses, scratch.hypotheses, row) ||
        !IsValid(problem.references, scratch.references, row)) {
      if (threadIdx.x == 0) {
        problem.distances[row] = problem.reference_units[row] = -1;
      }
      continue;
    }
    const Row hypothesis(problem, problem.hypotheses, scratch.hypotheses, row);
    const Row reference(problem, problem.references, scratch.references, row);
    uint16_t* ids = scratch.ids + problem.hypotheses.Begin(row);
    uint16_t* changes = scratch.changes + problem.hypotheses.Begin(row);
    // Row 0 of the table counts up, to the number of the hypothesis's units.
    int distance = hypothesis.units;
    for (int64_t top = 0; top < reference.units; top += kStripUnits) {
      const Strip strip(problem, reference, top);
      for (int64_t j = threadIdx.x; j < hypothesis.units; j += kBlock) {
        ids[j] = strip.IdOf(hypothesis, j);
      }
      __syncthreads();
      if (threadIdx.x < kWarp)
        distance += Sweep(strip, ids, hypothesis.units, changes);
      __syncthreads();  // What comes next overwrites the tables.
    }
    if (threadIdx.x == 0) {
      problem.distances[row] = distance;
      problem.reference_units[row] = reference.units;
    }
  }
}

}  // namespace

Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream) {
  const auto check = [&](const Side& side, const SideScratch& of_side) {
    if (!side.is_ragged()) return Status();
    return cuda::LaunchCheck(side.ragged, of_side.rows_fit, stream);
  };
  SEQOPS_RETURN_IF_ERROR(check(problem.hypotheses, scratch.hypotheses));
  SEQOPS_RETURN_IF_ERROR(check(problem.references, scratch.references));
  return cuda::Launch("MeasureRows", MeasureRows,
                      {problem.batch, kBlock, sizeof(Strip::Tables)}, stream,
                      problem, scratch);
}

}  // namespace seqops::edit_distance
