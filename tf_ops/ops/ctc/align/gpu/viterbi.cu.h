// The best path of one row, found by one block. It takes the same sums in
// float64 as ../cpu/viterbi-inl.h, and breaks ties in the same way, so it finds
// the same path.
//
// A sweep notes each state's move in two bits, and a warp then follows the
// moves back. An hour of speech would need gigabytes of them, so a long row
// goes in segments, as on the CPU: going forward, only the scores at each
// segment's end are saved, and going back, the band that leads to the path is
// swept again.

#ifndef TF_OPS_OPS_CTC_ALIGN_GPU_VITERBI_CU_H_
#define TF_OPS_OPS_CTC_ALIGN_GPU_VITERBI_CU_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/ctc/align/gpu/rows.cu.h"

namespace seqops::ctc::align {

// The pairs [first, last] of a segment that can lie on a path to its goal.
struct Band {
  int64_t first, last;
};

// The frames [from, to).
struct Segment {
  // The goal is to be in pairs [first, last] at `boundary`. A path starts in
  // pair 0, and advances by at most one pair in a frame.
  __device__ Band LeadingTo(int64_t first, int64_t last,
                            int64_t boundary) const {
    return {cuda::Max<int64_t>(first - (boundary - from), 0),
            cuda::Min(last, to)};
  }

  int64_t number, from, to;
};

// A block's shared memory.
struct Stage {
  static constexpr int kFrames = 32 * kSpanFrames;

  // What all threads need of a frame.
  struct alignas(16) Frame {
    double max, blank;  // The blank's logit is less the maximum.
    double edge;        // The score of the label before the strip.
    int64_t offset;     // In the logits.
  };

  Frame frames[kFrames];
  // Each thread's label. Frames use the two in turn, so each needs only one
  // barrier.
  double labels[2][kStripPairs];
};

template <typename T>
class Viterbi {
 public:
  __device__ Viterbi(const Problem& problem, const Scratch& scratch,
                     int64_t row)
      : problem_(problem),
        scratch_(scratch),
        row_(row),
        label_(scratch.rows[row].label),
        frames_(scratch.rows[row].frames) {}

  // Returns the path's score, in which each frame's best logit counts as 0.
  // Unless that is -inf, all threads can then read the path in Scratch::states.
  __device__ __forceinline__ double FindPath() const {
    const int64_t last = CeilDiv(frames_, scratch_.segment_frames) - 1;
    const int64_t size = label_.size;
    double score = 0;
    // It goes up to the last segment, and down again.
    for (int64_t turn = -last; turn <= last; ++turn) {
      const Segment segment = SegmentAt(turn < 0 ? last + turn : last - turn);
      unsigned state = turn > 0 ? states()[segment.to - 1] : 2 * size;
      const Band band =
          turn > 0 ? segment.LeadingTo(state / 2, state / 2, segment.to)
                   : segment.LeadingTo(size - 1, size, frames_);
      for (int64_t first = band.first; first <= band.last;
           first += blockDim.x) {
        SweepStrip(segment, band, first, /*keep_moves=*/turn >= 0);
      }
      if (turn < 0) continue;
      if (turn == 0) {
        // A path ends in the last blank or, if that is better, the last label.
        const Scores* end = Checkpoint(last);
        score = end[size].blank;
        if (size > 0 && end[size - 1].label > score) {
          score = end[size - 1].label;
          --state;
        }
        if (score == -INFINITY) break;
      }
      if (threadIdx.x < cuda::kWarp) TraceBack(segment, band, state);
      __syncthreads();
    }
    return score;
  }

 private:
  // What a thread keeps of its pair.
  struct Pair {
    // Takes the scores across frame `i` of a span. Of equally good states
    // before, it takes the furthest along.
    __device__ __forceinline__ void Cross(int i, double label_before,
                                          double of_blank, double of_label) {
      const bool enters_blank = label_before > scores.blank;
      const double into_blank = enters_blank ? label_before : scores.blank;
      const bool would_skip = may_skip && enters_blank;
      const double from_outside = would_skip ? label_before : scores.blank;
      const bool enters_label = from_outside > scores.label;
      scores = {into_blank + cuda::Max(of_blank, least_of_blank),
                (enters_label ? from_outside : scores.label) + of_label};
      moves.blank |= unsigned{enters_blank} << 2 * i;
      moves.label |= (enters_label ? 1u + would_skip : 0) << 2 * i;
    }

    const T* logits;  // Those of its label's class.
    // Whether a path may come straight from the label before, which it may if
    // the two differ.
    bool may_skip;
    double least_of_blank;  // Above -inf for a wildcard.
    Scores scores;
    Moves moves;
  };

  __device__ Segment SegmentAt(int64_t number) const {
    const int64_t from = number * scratch_.segment_frames;
    return {number, from, cuda::Min(from + scratch_.segment_frames, frames_)};
  }
  __device__ Scores* Checkpoint(int64_t segment) const {
    return scratch_.checkpoints +
           (row_ * scratch_.segments + segment) * scratch_.pairs;
  }
  __device__ Moves& MovesOf(int64_t span, int64_t pair, Band band) const {
    return scratch_.moves[row_ * scratch_.moves_in_row() +
                          span * scratch_.band_pairs + pair - band.first];
  }
  __device__ double& EdgeBefore(int64_t frame, Segment segment) const {
    return scratch_
        .edges[row_ * scratch_.segment_frames + frame - segment.from];
  }
  __device__ unsigned* states() const {
    return scratch_.states + row_ * problem_.logits.time;
  }

  // Returns pair j at the start of a segment. Pairs past the last label only
  // need a valid class, since paths never move backwards.
  __device__ __forceinline__ Pair Start(int64_t j, Segment segment,
                                        Band band) const {
    const Labels& labels = problem_.labels;
    const bool has_label = j < label_.size;
    const int64_t c = has_label ? labels[label_.begin + j] : problem_.blank;
    const bool is_wildcard = problem_.has_wildcards && j < labels.width &&
                             problem_.wildcards[row_ * labels.width + j];
    Scores scores = {-INFINITY, -INFINITY};
    if (j <= cuda::Min(band.last, segment.from)) {
      scores = segment.number == 0 ? Scores{0, -INFINITY}
                                   : Checkpoint(segment.number - 1)[j];
    }
    return {static_cast<const T*>(problem_.logits.data) + c,
            has_label && j > 0 && labels[label_.begin + j - 1] != c,
            is_wildcard ? -kWildcardCost : -double{INFINITY},
            scores,
            {}};
  }

  __device__ __forceinline__ void StageFrames(int64_t first, int count,
                                              Segment segment,
                                              bool has_edge) const {
    Stage& stage = *cuda::SharedMemory<Stage>();
    __syncthreads();  // Others may still be reading the last frames.
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const UsedFrame frame =
          scratch_.frames[row_ * problem_.logits.time + first + i];
      stage.frames[i] = {
          frame.max, double{frame.blank} - frame.max,
          has_edge ? EdgeBefore(first + i, segment) : -double{INFINITY},
          problem_.logits.Offset(row_, frame.index)};
    }
    __syncthreads();
  }

  // Takes the pairs from `first_pair` on through a segment, one in each thread.
  // What lies below the band counts as -inf, which spoils only scores that
  // cannot reach the goal.
  __device__ __forceinline__ void SweepStrip(Segment segment, Band band,
                                             int64_t first_pair,
                                             bool keep_moves) const {
    Stage& stage = *cuda::SharedMemory<Stage>();
    const int rank = threadIdx.x;
    const int64_t j = first_pair + rank;
    const bool leaves_edge = threadIdx.x + 1 == blockDim.x && j < band.last;
    Pair pair = Start(j, segment, band);
    for (int64_t staged = segment.from; staged < segment.to;
         staged += Stage::kFrames) {
      const int count = cuda::Min<int64_t>(segment.to - staged, Stage::kFrames);
      StageFrames(staged, count, segment, first_pair > band.first);
      double* const edges =
          leaves_edge ? &EdgeBefore(staged, segment) : nullptr;

      // A span's logits are loaded while the span before it is crossed.
      T ahead[kSpanFrames];
      const auto load_span = [&](int first) {
#pragma unroll
        for (int i = 0; i < kSpanFrames; ++i) {
          ahead[i] =
              pair.logits[stage.frames[cuda::Min(first + i, count - 1)].offset];
        }
      };
      load_span(0);
      for (int first = 0; first < count; first += kSpanFrames) {
        float logits[kSpanFrames];
#pragma unroll
        for (int i = 0; i < kSpanFrames; ++i) logits[i] = ReadLogit(ahead[i]);
        load_span(first + kSpanFrames);
        pair.moves = {};
#pragma unroll
        for (int i = 0; i < kSpanFrames; ++i) {
          if (first + i >= count) break;
          stage.labels[i % 2][rank] = pair.scores.label;
          if (leaves_edge) edges[first + i] = pair.scores.label;
          __syncthreads();
          const Stage::Frame& frame = stage.frames[first + i];
          pair.Cross(i, rank == 0 ? frame.edge : stage.labels[i % 2][rank - 1],
                     frame.blank, logits[i] - frame.max);
        }
        if (keep_moves && j <= band.last) {
          MovesOf((staged - segment.from + first) / kSpanFrames, j, band) =
              pair.moves;
        }
      }
    }
    if (j <= band.last) Checkpoint(segment.number)[j] = pair.scores;
    __syncthreads();  // Other threads read all that this one has written.
  }

  // A warp follows the moves back from `state`, and also writes the state
  // before the segment. The path goes down by at most 32 pairs in two spans. So
  // while it crosses one, each lane can load a pair's moves for the next.
  __device__ __forceinline__ void TraceBack(Segment segment, Band band,
                                            unsigned state) const {
    static_assert(2 * kSpanFrames <= cuda::kWarp);
    const int lane = cuda::Lane();
    const auto load = [&](int span, int64_t top) {
      return span >= 0 && top - lane >= band.first
                 ? MovesOf(span, top - lane, band)
                 : Moves{};
    };
    int span = (segment.to - segment.from - 1) / kSpanFrames;
    unsigned top = state / 2;
    for (Moves own = load(span, top); span >= 0; --span) {
      const unsigned next_top = state / 2;
      const Moves next = load(span - 1, next_top);
      const int64_t first = segment.from + span * kSpanFrames;
      const int count = cuda::Min<int64_t>(segment.to - first, kSpanFrames);
      unsigned own_state = 0;
      for (int i = count - 1; i >= 0; --i) {
        if (lane == i) own_state = state;
        const unsigned moves =
            cuda::Shuffle(state % 2 ? own.label : own.blank, top - state / 2);
        state -= moves >> 2 * i & 3;
      }
      if (lane < count) states()[first + lane] = own_state;
      own = next, top = next_top;
    }
    if (lane == 0 && segment.from > 0) states()[segment.from - 1] = state;
  }

  const Problem& problem_;
  const Scratch& scratch_;
  const int64_t row_;
  const LabelRange label_;
  const int64_t frames_;
};

}  // namespace seqops::ctc::align

#endif  // TF_OPS_OPS_CTC_ALIGN_GPU_VITERBI_CU_H_
