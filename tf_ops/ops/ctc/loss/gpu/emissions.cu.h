// The emissions exp(logit - max) on a GPU: how they are stored, and the kernel
// that reads the logits. It takes no float64 instruction, since most GPUs run
// those at a small fraction of their speed.

#ifndef TF_OPS_OPS_CTC_LOSS_GPU_EMISSIONS_CU_H_
#define TF_OPS_OPS_CTC_LOSS_GPU_EMISSIONS_CU_H_

#include <cstdint>

#include "tf_ops/cuda/exp.cu.h"
#include "tf_ops/cuda/softmax.cu.h"
#include "tf_ops/ops/ctc/loss/gpu/rows.cu.h"

namespace seqops::ctc::loss {

// This stands in for -inf. A path through a logit this far below its frame's
// maximum has a loss above kLargestLoss, which counts as infinite.
inline constexpr float kLowestLogit = -3 * kLargestLoss;

// An emission is plain if its exponent is at least this. Then the product of a
// whole span's emissions is still a normal double.
inline constexpr int kLeastPlainExponent = -1000 / kSpanFrames;

// A plain emission is stored as its double. Any other is stored as the bits of
// its Compact, whose negative exponent sets the double's sign.
__device__ __forceinline__ double StoreEmission(Compact a) {
  return a.exponent < kLeastPlainExponent
             ? __hiloint2double(a.exponent, a.fraction)
             : cuda::Scale(ToExtended(a).mantissa, a.exponent);
}

__device__ __forceinline__ Extended LoadEmission(double stored) {
  const int high = __double2hiint(stored);
  const unsigned low = __double2loint(stored);
  return high < 0 ? ToExtended(Compact{low, high})
                  : Normalize(Extended{stored, 0});
}

// Adds an emission to the sum of its frame.
__device__ __forceinline__ void AddTo(FrameSum& sum, Compact emission) {
  // An emission has 30 bits after its point, or one more.
  const unsigned mantissa = 1u << 31 | emission.fraction >> 1;
  const int shift = FrameSum::kPoint - 31 + emission.exponent;
  if (shift >= 0) {
    sum.large += int64_t{mantissa} << shift;
  } else if (emission.exponent >= -95) {
    sum.small +=
        mantissa * BitCast<float>((emission.exponent - 31 + 127) << 23);
  }
}

// A team for each frame. As on the CPU, the label's classes enter the frame's
// sum with the very values that the lattice sees, and the others in float32.
template <typename T, typename Team>
__global__ void __launch_bounds__(cuda::kBlock)
    EmitFrames(Problem problem, Scratch scratch) {
  const Logits& logits = problem.logits;
  for (int64_t i = Team::first(); i < logits.batch * logits.time;
       i += Team::stride()) {
    const int number = scratch.frame_number[i];
    if (number < 0) continue;
    const int64_t row = i / logits.time;
    const T* frame = logits.Frame<T>(row, i - row * logits.time);
    const ClassIndex index(scratch.class_index, row, logits.classes);
    cuda::RunningSoftmax others;
    cuda::ForEachPackInOrder<Team>(
        frame, logits.classes,
        [&](int c, const auto& pack) { others.Add(pack, index.BitsFrom(c)); });
    const float max = others.Finish<Team>();

    const int64_t f = row * logits.time + number;
    const int* classes = scratch.class_of_column + row * problem.columns;
    FrameSum sum = {0, others.sum};
    bool all_plain = true;
    for (int64_t k = Team::rank(); k < scratch.rows[row].columns;
         k += Team::kSize) {
      const cuda::FloatPair x =
          cuda::ExactSum(ToFloat(frame[classes[k]]), -max);
      const Compact emission = cuda::CompactExp(
          x.high > kLowestLogit ? x : cuda::FloatPair{kLowestLogit, 0});
      scratch.emissions[f * problem.columns + k] = StoreEmission(emission);
      all_plain &= emission.exponent >= kLeastPlainExponent;
      AddTo(sum, emission);
    }
    sum = {Team::Reduce(sum.large, cuda::Add()),
           Team::Reduce(sum.small, cuda::Add())};
    all_plain = !Team::Any(!all_plain);
    if (Team::rank() == 0) {
      scratch.maxes[f] = max;
      scratch.sums[f] = sum;
      scratch.all_plain[f] = all_plain;
    }
  }
}

}  // namespace seqops::ctc::loss

#endif  // TF_OPS_OPS_CTC_LOSS_GPU_EMISSIONS_CU_H_
