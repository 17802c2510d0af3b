// The weights of arcs and paths on a GPU, and where a row keeps them.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_WEIGHTS_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_WEIGHTS_CU_H_

#include <climits>
#include <cmath>
#include <cstdint>

#include "tf_ops/ops/transducer/lattice/gpu/kernel.cu.h"

namespace seqops::transducer::lattice {

__device__ __forceinline__ Weight Certain() { return {1, 0}; }
__device__ __forceinline__ Weight Impossible() {
  return cuda::Impossible<int64_t>();
}

// An arc's weight in 8 bytes: an exponent of 29 bits above a fraction of 35.
// With a Compact's 32, thousands of weights just under 1 could all round the
// same way, and miss a loss near 0 by more than 1e-7.
class ArcWeight {
 public:
  __device__ __forceinline__ ArcWeight() : bits_(kImpossible) {}

  // A weight is capped at e^kLargestLog, and is impossible below its inverse.
  static __device__ __forceinline__ ArcWeight FromLog(double log) {
    if (!(log > -kLargestLog)) return {};
    const double power = cuda::Min(log, kLargestLog) * M_LOG2E;
    const double exponent = floor(power);
    // A fraction that rounds up to 1 carries into the exponent.
    return ArcWeight(static_cast<int64_t>(exponent) * kOne +
                     llrint((exp2(power - exponent) - 1) * kOne));
  }
  // Stands for a cell's first arc if any of its scores is NaN or +inf.
  static __device__ __forceinline__ ArcWeight Invalid() {
    return ArcWeight(kInvalid);
  }

  __device__ __forceinline__ bool is_invalid() const { return Is(kInvalid); }
  __device__ __forceinline__ bool is_possible() const {
    return !Is(kImpossible);
  }

  // The product, which is not normalised.
  __device__ __forceinline__ Weight operator*(Weight other) const {
    const double mantissa = BitCast<double>(
        int64_t{1023} << 52 | (bits_ & (kOne - 1)) << (52 - kFractionBits));
    const int64_t exponent =
        is_possible() ? bits_ >> kFractionBits : Impossible().exponent;
    return {mantissa * other.mantissa, exponent + other.exponent};
  }

 private:
  static constexpr int kFractionBits = 35;
  static constexpr int64_t kOne = int64_t{1} << kFractionBits;
  static constexpr int64_t kImpossible = INT64_MIN, kInvalid = INT64_MAX;
  static constexpr double kLargestLog = 1.8 * kLargestLoss;
  static_assert(kLargestLog * M_LOG2E < (kInvalid >> kFractionBits));

  __device__ __forceinline__ explicit ArcWeight(int64_t bits) : bits_(bits) {}

  // The high half is enough to tell.
  __device__ __forceinline__ bool Is(int64_t special) const {
    return static_cast<int>(bits_ >> 32) == static_cast<int>(special >> 32);
  }

  int64_t bits_;
};

// The lattice of a row that has frames and is not bad. Its nodes are its cells
// and those of frame `frames`, where the paths end.
struct Row {
  __device__ __forceinline__ Row(const Problem& problem,
                                 const GpuScratch& scratch, int64_t index)
      : layout(scratch.layout),
        frames(problem.grid.FramesOf(index)),
        labels(problem.grid.LabelsOf(index)),
        arcs(scratch.arcs + index * problem.arcs() * layout.size()),
        to_end(scratch.to_end + index * layout.size()),
        from_start(problem.save_for_gradient
                       ? scratch.from_start + index * layout.size()
                       : nullptr) {}

  // The weights of arc `a` out of each cell.
  __device__ __forceinline__ ArcWeight* Plane(int a) const {
    return arcs + a * layout.size();
  }
  __device__ __forceinline__ int last_stage() const {
    return layout.StageOf(frames, labels);
  }

  const Layout layout;
  const int frames, labels;
  ArcWeight* const arcs;
  Weight* const to_end;
  Weight* const from_start;
};

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_WEIGHTS_CU_H_
