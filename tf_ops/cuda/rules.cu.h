// Rules for values, as a GPU checks them. A rule has two functions:
//
//   int64_t threads() const;           How many threads it can keep busy, or 0
//                                      if it has nothing to check.
//   __device__ bool IsBroken() const;  Whether this thread has found a fault.
//                                      All of the grid's threads call it.
//
// A rule must notice all that the CPU refuses. It may suspect more, since the
// CPU has the last word, but that costs a copy of the inputs.

#ifndef TF_OPS_CUDA_RULES_CU_H_
#define TF_OPS_CUDA_RULES_CU_H_

#include <cstdint>

#include "tf_ops/core/array.h"
#include "tf_ops/core/ragged.h"
#include "tf_ops/cuda/team.cu.h"

namespace seqops::cuda {

// Whether `is_bad(i)` for any of this thread's share of `count` items.
template <typename IsBad>
__device__ __forceinline__ bool AnyItem(int64_t count, IsBad is_bad) {
  bool bad = false;
  ForEachIndex(count, [&](int64_t i) { bad |= is_bad(i); });
  return bad;
}

// The rule of CheckLengths.
struct LengthsFit {
  int64_t threads() const { return lengths.present ? rows : 0; }
  __device__ bool IsBroken() const {
    return lengths.present && AnyItem(rows, [&](int64_t row) {
             return !LengthFits(lengths[row], limit.in_use());
           });
  }

  Ints lengths;
  int64_t rows;
  Extent limit;
};

// The rule of RaggedRows::Check, if there are limits.
struct RaggedRowsFit {
  int64_t threads() const {
    return ragged.limits.present ? Max<int64_t>(ragged.rows.bound, 1) : 0;
  }
  __device__ bool IsBroken() const {
    return ragged.limits.present &&
           AnyItem(Max<int64_t>(ragged.rows.in_use(), 1),
                   [&](int64_t row) { return !ragged.Fits(row); });
  }

  RaggedRows ragged;
};

// Without the second bound, ptxas would spill registers to fit more blocks.
template <typename... Rules>
__global__ void __launch_bounds__(kBlock, 1)
    CheckRules(bool* alarm, Rules... rules) {
  bool broken = false;
  ((broken |= rules.IsBroken()), ...);
  if (Block::Any(broken) && threadIdx.x == 0) *alarm = true;
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_RULES_CU_H_
