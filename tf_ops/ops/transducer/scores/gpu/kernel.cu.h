// The scores on a GPU, for the ops that build on them.

#ifndef TF_OPS_OPS_TRANSDUCER_SCORES_GPU_KERNEL_CU_H_
#define TF_OPS_OPS_TRANSDUCER_SCORES_GPU_KERNEL_CU_H_

#include "tf_ops/core/kernel.h"
#include "tf_ops/ops/transducer/scores/op.h"

namespace seqops::transducer::scores {

Status Queue(const Problem& problem, Stream stream);

}  // namespace seqops::transducer::scores

#endif  // TF_OPS_OPS_TRANSDUCER_SCORES_GPU_KERNEL_CU_H_
