// The best path that spells a label: the forward algorithm with a maximum in
// place of its sum.
//
// There are no back-pointers, of which an hour of speech would need gigabytes.
// Going forward, the scores are saved at the start of each segment of frames.
// Going back, the path's state at a segment's end is known, so only the thin
// band that leads there is computed again. The sums are the same both times, so
// the path does not depend on where segments end.

#if defined(TF_OPS_OPS_CTC_ALIGN_CPU_VITERBI_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef TF_OPS_OPS_CTC_ALIGN_CPU_VITERBI_INL_H_
#undef TF_OPS_OPS_CTC_ALIGN_CPU_VITERBI_INL_H_
#else
#define TF_OPS_OPS_CTC_ALIGN_CPU_VITERBI_INL_H_
#endif

#include <algorithm>
#include <cmath>

#include "hwy/highway.h"
#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/limits.h"
#include "tf_ops/ops/ctc/align/cpu/row.h"
#include "tf_ops/ops/ctc/common/cpu/log_sum.h"
#include "tf_ops/simd/shuffles-inl.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::ctc::align::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// State 2j is the blank of pair j, and state 2j + 1 its label.
template <typename T>
class Viterbi {
 public:
  Viterbi(const Logits& logits, const AlignRow<kDoubleLanes>& row)
      : logits_(logits), row_(row), vectors_(CeilDiv(row.labels + 1, kLanes)) {}

  // Returns the path's log-probability. If the path exists, also writes its
  // state to each used frame of `states`.
  HWY_NOINLINE double Align(uint32_t* states) {
    const int64_t length = row_.segment_frames;
    const int64_t segments = CeilDiv(row_.frames, length);
    BestPathCost cost;
    for (auto& [blank, label] : row_.scores.Slice(0, vectors_)) {
      Store(hn::Set(dd, -INFINITY), blank);
      Store(hn::Set(dd, -INFINITY), label);
    }
    row_.scores[0].blank.at[0] = 0;
    for (int64_t s = 0; s < segments; ++s) {
      const int64_t end = std::min((s + 1) * length, row_.frames);
      if (IsInterrupted()) return -INFINITY;
      ReadFrames(s * length, end, cost);
      if (!cost.finite() || row_.label_too_long) continue;
      std::copy_n(row_.scores.At(0, vectors_), vectors_,
                  row_.checkpoints[s].At(0, vectors_));
      Advance<false>(s * length, end, Goal::EndOf(row_));
    }
    // The states in which a path may end are exactly those that lead to the
    // last blank.
    int64_t state = BestBefore(2 * row_.labels, row_.scores, 0);
    const double score = ScoreOf(state, row_.scores, 0);
    if (!cost.finite() || row_.label_too_long || score == -INFINITY) {
      return cost.LogProbOf(-INFINITY);
    }

    for (int64_t s = segments - 1; s >= 0; --s) {
      const int64_t begin = s * length;
      const int64_t end = std::min(begin + length, row_.frames);
      const Goal goal = {end, state / 2, state / 2};
      const Band band = goal.BandAt<kLanes>(begin, end);
      std::copy_n(row_.checkpoints[s].At(band.begin, band.size()), band.size(),
                  row_.scores.At(band.begin, band.size()));
      Advance<true>(begin, end, goal);
      const Matrix<Scores> trail =
          row_.trail.AsMatrix(end - begin, band.size());
      for (int64_t frame = end - 1; frame >= begin; --frame) {
        states[row_.frame_index[frame]] = state;
        state = BestBefore(state, trail[frame - begin], band.begin);
      }
    }
    return cost.LogProbOf(score);
  }

 private:
  static constexpr int64_t kLanes = kDoubleLanes;

  using Scores = AlignRow<kLanes>::Scores;

  // `scores` starts with vector `first`.
  static double ScoreOf(int64_t state, View<Scores> scores, int64_t first) {
    const int64_t pair = state / 2;
    const Scores& vector = scores[pair / kLanes - first];
    return (state % 2 ? vector.label : vector.blank).at[pair % kLanes];
  }

  // Returns the best of the states that lead to `state`. Of equally good ones
  // it takes the furthest along, which puts the labels as early as they can be.
  int64_t BestBefore(int64_t state, View<Scores> scores, int64_t first) const {
    const auto score = [&](int64_t s)
                           HWY_ATTR { return ScoreOf(s, scores, first); };
    int64_t best = state;
    if (state > 0 && score(state - 1) > score(best)) best = state - 1;
    const bool may_skip = state % 2 == 1 && row_.may_skip[state / 2];
    return may_skip && score(state - 2) > score(best) ? state - 2 : best;
  }

  const T* Frame(int64_t frame) const {
    return logits_.Frame<T>(row_.index,
                            row_.frame_index[std::min(frame, row_.frames - 1)]);
  }

  void ReadFrames(int64_t begin, int64_t end, BestPathCost& cost) const {
    const int64_t ahead = FramesToPrefetch<T>(logits_.classes);
    for (int64_t frame = begin; frame < end; ++frame) {
      const auto [max, odds] =
          ReadFrame(Frame(frame), logits_.classes, Frame(frame + ahead));
      row_.maxes[frame] = max;
      cost.Add(odds);
    }
  }

  // Reads the emissions of `count` frames from `block` on. Any further lanes
  // repeat the last of them.
  void ReadEmissions(int64_t block, int64_t count) const {
    for (int i = 0; i < kLanes; ++i) {
      const int64_t frame = block + std::min<int64_t>(i, count - 1);
      const T* logits = Frame(frame);
      const double max = row_.maxes[frame];
      for (int64_t k = 0; k < row_.columns; ++k) {
        row_.emissions[k].at[i] =
            ToFloat(logits[row_.class_of_column[k]]) - max;
      }
    }
  }

  // Takes the scores from boundary `from` to `to`. A vector of pairs goes
  // through kLanes frames in registers. With kKeep, it fills the
  // trail.
  template <bool kKeep>
  void Advance(int64_t from, int64_t to, const Goal& goal) const {
    if (row_.is_wildcard.size() > 0) {
      Advance<kKeep, /*kWildcards=*/true>(from, to, goal);
    } else {
      Advance<kKeep, /*kWildcards=*/false>(from, to, goal);
    }
  }

  template <bool kKeep, bool kWildcards>
  void Advance(int64_t from, int64_t to, const Goal& goal) const {
    const Band whole = goal.BandAt<kLanes>(from, to);
    const Matrix<Scores> trail =
        row_.trail.AsMatrix(kKeep ? to - from : 0, whole.size());
    for (int64_t block = from; block < to; block += kLanes) {
      const int64_t count = std::min(kLanes, to - block);
      ReadEmissions(block, count);
      const double* blanks = row_.emissions[row_.blank_column].at;
      const Band band = goal.BandAt<kLanes>(block, block + count);
      Doubles before[kLanes];  // The labels of the vector before, by frame.
      for (Doubles& labels : before) labels = hn::Set(dd, -INFINITY);
      for (int64_t v = band.begin; v < band.end; ++v) {
        Doubles emissions[kLanes];
        LoadTransposed(row_.emissions,
                       row_.column_of_pair.At(v * kLanes, kLanes), emissions);
        const auto may_skip = LoadMask(row_.may_skip.At(v * kLanes, kLanes));
        // The least emission of each pair's blank.
        Doubles least = hn::Set(dd, -INFINITY);
        if constexpr (kWildcards) {
          least =
              hn::IfThenElse(LoadMask(row_.is_wildcard.At(v * kLanes, kLanes)),
                             hn::Set(dd, -kWildcardCost), least);
        }
        Scores& scores = row_.scores[v];
        Doubles blank = Load(scores.blank), label = Load(scores.label);
#pragma GCC unroll 8
        for (int i = 0; i < kLanes; ++i) {
          if (i >= count) break;
          if (kKeep) {
            Scores& kept = trail[block + i - from][v - whole.begin];
            Store(blank, kept.blank);
            Store(label, kept.label);
          }
          const Doubles into_blank =
              hn::Max(blank, Straddle<kLanes - 1>(before[i], label));
          const Doubles into_label =
              hn::Max(label, hn::IfThenElse(may_skip, into_blank, blank));
          before[i] = label;
          const Doubles of_blank = hn::Set(dd, blanks[i]);
          blank = hn::Add(into_blank,
                          kWildcards ? hn::Max(of_blank, least) : of_blank);
          label = hn::Add(into_label, emissions[i]);
        }
        Store(blank, scores.blank);
        Store(label, scores.label);
      }
    }
  }

  const Logits logits_;
  const AlignRow<kLanes> row_;
  const int64_t vectors_;  // How many hold this row's pairs.
};

}  // namespace seqops::ctc::align::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TF_OPS_OPS_CTC_ALIGN_CPU_VITERBI_INL_H_
