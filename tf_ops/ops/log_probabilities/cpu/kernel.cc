#include "tf_ops/ops/itemwise/cpu/kernel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/log_probabilities/op.h"

namespace seqops::log_probabilities {

SEQOPS_REGISTER(itemwise::ForCpu<Problem>(Definition()));

}  // namespace seqops::log_probabilities
