#include "tf_ops/ops/itemwise/cpu/kernel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/beam_results/op.h"

namespace seqops::beam_results {

SEQOPS_REGISTER(itemwise::ForCpu<Problem>(Definition()));

}  // namespace seqops::beam_results
