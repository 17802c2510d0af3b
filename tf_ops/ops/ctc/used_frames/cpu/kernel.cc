#include "tf_ops/ops/itemwise/cpu/kernel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/used_frames/op.h"

namespace seqops::ctc::used_frames {

SEQOPS_REGISTER(itemwise::ForCpu<Problem>(Definition()));

}  // namespace seqops::ctc::used_frames
