#include "tf_ops/ops/itemwise/cpu/kernel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/length_mask/op.h"

namespace seqops::length_mask {

SEQOPS_REGISTER(itemwise::ForCpu<Problem>(Definition()));

}  // namespace seqops::length_mask
