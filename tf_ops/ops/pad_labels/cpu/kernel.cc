#include "tf_ops/ops/itemwise/cpu/kernel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/pad_labels/op.h"

namespace seqops::pad_labels {

SEQOPS_REGISTER(itemwise::ForCpu<Problem>(Definition()));

}  // namespace seqops::pad_labels
