// The softmaxes of as many cells at once as a vector has lanes. With few
// classes, a single cell's time would go into waiting: for its maximum across
// the lanes, then for its exponentials, and then for their sum. Here each of
// those steps serves all the cells. A cell's results do not depend on the
// others.

#if defined(TF_OPS_OPS_TRANSDUCER_COMMON_CPU_SOFTMAXES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef TF_OPS_OPS_TRANSDUCER_COMMON_CPU_SOFTMAXES_INL_H_
#undef TF_OPS_OPS_TRANSDUCER_COMMON_CPU_SOFTMAXES_INL_H_
#else
#define TF_OPS_OPS_TRANSDUCER_COMMON_CPU_SOFTMAXES_INL_H_
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "hwy/highway.h"
#include "tf_ops/core/workspace.h"
#include "tf_ops/simd/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::transducer::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Lane j of the result is `combine` over the lanes of vector j.
template <int kCount = kFloatLanes, typename Combine>
HWY_INLINE Floats ReduceEach(const Floats* vectors, Combine combine) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
    const Floats low = ReduceEach<kCount / 2>(vectors, combine);
    const Floats high = ReduceEach<kCount / 2>(vectors + kCount / 2, combine);
    return combine(hn::ConcatEven(df, high, low), hn::ConcatOdd(df, high, low));
  }
}

template <typename T>
class Softmaxes {
 public:
  // While it sums a cell, it prefetches the one that comes `ahead` logits
  // later.
  Softmaxes(int64_t classes, int64_t ahead)
      : classes_(classes),
        last_(std::max<int64_t>(classes - kFloatLanes, 0)),
        ahead_(ahead) {}

  HWY_INLINE int size() const { return size_; }
  HWY_INLINE bool full() const { return size_ == kFloatLanes; }
  HWY_INLINE void Add(const T* logits) { cells_[size_++] = logits; }
  HWY_INLINE void Clear() { size_ = 0; }

  // Finds the two arrays below. `keep(j, c, exponentials)` is given exp(logit -
  // max) for each vector of cell j. A cell's last vector overlaps the one
  // before it, if there is one.
  template <typename Keep>
  HWY_INLINE void Compute(Keep keep) {
    FindMaxima();
    std::fill(odds, odds + kFloatLanes, -1.0);
    constexpr int64_t kChunk = kFloatSumTerms * kFloatLanes;
    for (int64_t first = 0; first < classes_; first += kChunk) {
      ForEachGroup<4>(size_, [&](int j, auto count) HWY_ATTR {
        SumChunk<decltype(count)::value>(
            j, first, std::min(first + kChunk, classes_), keep);
      });
      AddToOdds(ties_);
      AddToOdds(sums_);
    }
  }

  // As FrameMax gives them.
  alignas(kAlignment) float maxima[kFloatLanes];
  // The probability of all other classes relative to the best one, if its logit
  // is finite.
  alignas(kAlignment) double odds[kFloatLanes];

 private:
  HWY_INLINE Floats LoadLast(int j) const {
    return classes_ < kFloatLanes ? LoadLastLogits(cells_[j], classes_)
                                  : LoadFloats(cells_[j] + last_);
  }

  // Sums classes [first, end) of kCount cells from `cell` on.
  template <int kCount, typename Keep>
  HWY_INLINE void SumChunk(int cell, int64_t first, int64_t end, Keep keep) {
    const T* logits[kCount];
    Floats sums[kCount], ties[kCount];
    Unrolled<kCount>([&](int i) HWY_ATTR {
      logits[i] = cells_[cell + i];
      sums[i] = ties[i] = hn::Zero(df);
    });
    const auto add = [&](int64_t c, auto load,
                         hn::Mask<FloatTag> skip) HWY_ATTR {
      Floats shifted[kCount];
      Exponential y[kCount];
      Unrolled<kCount>([&](int i) HWY_ATTR {
        __builtin_prefetch(logits[i] + ahead_ + c);
        shifted[i] = hn::Sub(load(i), hn::Set(df, maxima[cell + i]));
      });
      ExpsOfNonPositive(shifted, y);
      Unrolled<kCount>([&](int i) HWY_ATTR {
        const Floats exponentials = hn::Mul(y[i].mantissa, y[i].power_of_two);
        keep(cell + i, c, exponentials);
        const Floats term = hn::IfThenZeroElse(skip, exponentials);
        const auto is_max = hn::Eq(term, hn::Set(df, 1));
        sums[i] = hn::Add(sums[i], hn::IfThenZeroElse(is_max, term));
        ties[i] = hn::Add(ties[i], hn::IfThenElseZero(is_max, term));
      });
    };
    for (int64_t c = first; c < std::min(end, last_); c += kFloatLanes) {
      add(
          c, [&](int i) HWY_ATTR { return LoadFloats(logits[i] + c); },
          hn::MaskFalse(df));
    }
    if (end == classes_) {
      const auto seen = hn::FirstN(df, RoundUp(last_, kFloatLanes) - last_);
      add(last_, [&](int i) HWY_ATTR { return LoadLast(cell + i); }, seen);
    }
    Unrolled<kCount>([&](int i) HWY_ATTR {
      sums_[cell + i] = sums[i];
      ties_[cell + i] = ties[i];
    });
  }

  HWY_INLINE void FindMaxima() {
    const Floats infinity = hn::Set(df, INFINITY);
    for (int j = 0; j < size_; ++j) {
      Floats max = LoadLast(j);
      auto nan = hn::IsNaN(max);
      for (int64_t c = 0; c < last_; c += 2 * kFloatLanes) {
        const Floats a = LoadFloats(cells_[j] + c);
        const Floats b =
            LoadFloats(cells_[j] + std::min(c + kFloatLanes, last_));
        max = hn::Max(max, hn::Max(a, b));
        nan = hn::Or(nan, hn::IsEitherNaN(a, b));
      }
      // Max may drop NaN, so until the end +inf stands for it.
      maxima_[j] = hn::IfThenElse(nan, infinity, max);
    }
    const Floats max = ReduceEach(
        maxima_, [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); });
    hn::Store(hn::IfThenElse(hn::Eq(max, infinity), hn::Set(df, NAN), max), df,
              maxima);
  }

  HWY_INLINE void AddToOdds(const Floats* vectors) {
    const Floats sums = ReduceEach(
        vectors, [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); });
    hn::Store(hn::Add(hn::Load(dd, odds), hn::PromoteLowerTo(dd, sums)), dd,
              odds);
    hn::Store(hn::Add(hn::Load(dd, odds + kDoubleLanes),
                      hn::PromoteUpperTo(dd, sums)),
              dd, odds + kDoubleLanes);
  }

  const int64_t classes_;
  const int64_t last_;  // Where the last vector begins.
  const int64_t ahead_;
  const T* cells_[kFloatLanes];
  int size_ = 0;
  // For each cell, before its lanes are combined. The terms of 1 are summed
  // apart from the others, which they would swamp.
  Floats maxima_[kFloatLanes] = {}, sums_[kFloatLanes] = {},
         ties_[kFloatLanes] = {};
};

}  // namespace seqops::transducer::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TF_OPS_OPS_TRANSDUCER_COMMON_CPU_SOFTMAXES_INL_H_
