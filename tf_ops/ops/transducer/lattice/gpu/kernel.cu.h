// The lattice on a GPU, for the ops that build on it.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_KERNEL_CU_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_KERNEL_CU_H_

#include <cstdint>

#include "tf_ops/core/kernel.h"
#include "tf_ops/cuda/extended.cu.h"
#include "tf_ops/ops/transducer/lattice/op.h"

namespace seqops::transducer::lattice {

// The delay penalty of a long row can add up to more than an int's exponent.
using Weight = cuda::ExtendedWith<int64_t>;
class ArcWeight;

// Every arc leads to a later stage, so the nodes of one can be computed side by
// side. A stage is a diagonal, or in the modified topology a frame, and is
// stored together as one line. There are only T + 1 lines: a diagonal shares
// its line with those that lie a multiple of T + 1 away, which have other
// positions.
struct Layout {
  // Then a line's bytes can be counted in 32 bits.
  static constexpr int64_t kMostStages = 1 << 28;

  __device__ int StageOf(int t, int u) const { return t + skew * u; }
  __device__ int LineOf(int stage) const { return stage % lines; }
  // The line that lies up to `lines` stages later or earlier.
  __device__ int Move(int line, int stages) const {
    line += stages;
    return line < 0 ? line + lines : line >= lines ? line - lines : line;
  }
  // In this form it takes one instruction for each further line.
  template <typename T>
  __device__ T& At(T* array, unsigned line, int u) const {
    const unsigned line_bytes = positions * sizeof(T);
    return *reinterpret_cast<T*>(reinterpret_cast<char*>(array + u) +
                                 uint64_t{line} * line_bytes);
  }
  SEQOPS_HOST_DEVICE int64_t size() const { return int64_t{lines} * positions; }

  int skew, lines, positions;
};

struct GpuScratch {
  GpuScratch(const Problem& problem, Workspace& workspace);

  Layout layout;
  ArcWeight* arcs;  // [B, arcs, layout]
  // [B, layout] The weights of the paths from each node to the end, and, for a
  // gradient, from the start to it.
  Weight* to_end;
  Weight* from_start;
  // [B] That of a row's whole paths. It is impossible if the row is bad or its
  // loss infinite, and its mantissa is NaN if a score is invalid.
  Weight* totals;
};

Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream);

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_GPU_KERNEL_CU_H_
