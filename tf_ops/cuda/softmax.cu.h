// The maximum and the sum of a frame's softmax, in one read of its logits.

#ifndef TF_OPS_CUDA_SOFTMAX_CU_H_
#define TF_OPS_CUDA_SOFTMAX_CU_H_

#include <cfloat>
#include <cmath>

#include "tf_ops/cuda/exp.cu.h"
#include "tf_ops/cuda/ordered_packs.cu.h"
#include "tf_ops/cuda/team.cu.h"

namespace seqops::cuda {

// What one thread has seen of a frame. The sum of exponentials is relative to
// the largest logit so far, and is rescaled when a larger one comes.
//
// NaN or +inf makes an exponential NaN, so no logit needs a test of its own.
struct RunningSoftmax {
  __device__ __forceinline__ void Raise(float to) {
    const float before = max;
    max = fmaxf(max, to);
    sum *= Term(before);
  }

  // exp(logit - max). It is 0 for -inf, even if that is the maximum.
  __device__ __forceinline__ float Term(float logit) const {
    return QuickExp(logit - fmaxf(max, -FLT_MAX));
  }

  // Bit i of `skip` keeps logit i out of the sum.
  template <typename Pack>
  __device__ __forceinline__ void Add(const Pack& logits, unsigned skip) {
    float largest = logits.Get(0);
#pragma unroll
    for (int i = 1; i < Pack::kSize; ++i)
      largest = fmaxf(largest, logits.Get(i));
    Raise(largest);
    float terms = 0;
#pragma unroll
    for (int i = 0; i < Pack::kSize; ++i) {
      const float term = Term(logits.Get(i));
      if (skip >> i & 1) {
        skipped += term;
      } else {
        terms += term;
      }
    }
    sum += terms;
  }

  // Rescales the sum to the maximum of the whole frame, and returns that
  // maximum: NaN if the frame holds NaN or +inf, and -inf if it rules out every
  // class.
  template <typename Team>
  __device__ __forceinline__ float Finish(Team team = {}) {
    Raise(team.Reduce(max, Greatest()));
    return team.Any(sum != sum || skipped != skipped) ? NAN : max;
  }

  float max = -INFINITY;
  float sum = 0;
  float skipped = 0;  // It matters only whether this is NaN.
};

// A thread's sum of exp(logit - max) for a maximum that is already known. It is
// a hundred times as accurate as RunningSoftmax's, and takes five times the
// work.
class PreciseSum {
 public:
  template <typename Pack>
  __device__ __forceinline__ void Add(const Pack& logits, float max,
                                      unsigned skip) {
#pragma unroll
    for (int i = 0; i < Pack::kSize; ++i) {
      const FloatPair term =
          PairExp(skip >> i & 1 ? -INFINITY : logits.Get(i), max);
      const float high = sum_.high + term.high;
      sum_ = {high, sum_.low + (sum_.high - high + term.high + term.low)};
    }
  }

  __device__ __forceinline__ double AsDouble() const {
    return FloatPair{sum_.high - 1, sum_.low}.AsDouble();
  }

 private:
  // It starts at 1, which no term exceeds. Then two subtractions find what an
  // addition has lost (Dekker, 1971).
  FloatPair sum_ = {1, 0};
};

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_SOFTMAX_CU_H_
