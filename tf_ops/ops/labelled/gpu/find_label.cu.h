// Finds and checks a row's label on a GPU.

#ifndef TF_OPS_OPS_LABELLED_GPU_FIND_LABEL_CU_H_
#define TF_OPS_OPS_LABELLED_GPU_FIND_LABEL_CU_H_

#include <cstdint>

#include "tf_ops/cuda/team.cu.h"
#include "tf_ops/ops/labelled/inputs.h"

namespace seqops {

// Does what Labels::Find does, with a whole block. Sets `bad` if the row has an
// invalid length or label.
__device__ __forceinline__ LabelRange FindAndCheckLabel(const Labels& labels,
                                                        int64_t row,
                                                        bool& bad) {
  int64_t begin = row * labels.width, end = begin;
  if (labels.lengths.present) {
    const int64_t length = labels.lengths[row];
    bad |= !LengthFits(length, labels.width);
    end += bad ? 0 : length;
  } else {
    int64_t first = begin + labels.width;
    for (int64_t i = begin + threadIdx.x; i < begin + labels.width;
         i += cuda::kBlock) {
      if (labels.IsPadding(labels[i])) continue;
      first = cuda::Min(first, i);
      end = i + 1;
    }
    end = cuda::Block::Reduce(end, cuda::Greatest());
    begin = cuda::Min(cuda::Block::Reduce(first, cuda::Least()), end);
  }
  for (int64_t i = begin + threadIdx.x; i < end; i += cuda::kBlock) {
    bad |= !labels.IsLabel(labels[i]);
  }
  bad = cuda::Block::Any(bad);
  return {begin, end - begin};
}

}  // namespace seqops

#endif  // TF_OPS_OPS_LABELLED_GPU_FIND_LABEL_CU_H_
