// The rule of Labels::Check, on a GPU.

#ifndef TF_OPS_OPS_LABELLED_GPU_RULES_CU_H_
#define TF_OPS_OPS_LABELLED_GPU_RULES_CU_H_

#include <cstdint>
#include <limits>

#include "tf_ops/cuda/rules.cu.h"
#include "tf_ops/ops/labelled/gpu/find_label.cu.h"

namespace seqops {

// A block takes each row.
struct LabelsAreValid {
  int64_t threads() const { return rows * cuda::kBlock; }
  __device__ bool IsBroken() const {
    bool bad = false;
    for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
      const int64_t size = FindAndCheckLabel(labels, row, bad).size;
      if (sizes != nullptr && threadIdx.x == 0) sizes[row] = size;
      bad |= size >= shorter_than.in_use();
    }
    return bad;
  }

  Labels labels;
  int64_t rows;
  Extent shorter_than = {std::numeric_limits<int64_t>::max(), nullptr};
  int64_t* sizes = nullptr;  // [rows], if a later check needs them.
};

}  // namespace seqops

#endif  // TF_OPS_OPS_LABELLED_GPU_RULES_CU_H_
