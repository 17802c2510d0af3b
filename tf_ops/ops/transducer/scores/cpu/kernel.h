// The scores on the CPU, for the ops that build on them.

#ifndef TF_OPS_OPS_TRANSDUCER_SCORES_CPU_KERNEL_H_
#define TF_OPS_OPS_TRANSDUCER_SCORES_CPU_KERNEL_H_

#include "tf_ops/core/kernel.h"
#include "tf_ops/ops/transducer/scores/op.h"

namespace seqops::transducer::scores {

void Compute(const Problem& problem, ThreadPool& pool);

}  // namespace seqops::transducer::scores

#endif  // TF_OPS_OPS_TRANSDUCER_SCORES_CPU_KERNEL_H_
