#include "tf_ops/ops/itemwise/gpu/kernel.cu.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/common/gpu/check.cu.h"
#include "tf_ops/ops/ctc/used_frames/op.h"

namespace seqops::ctc::used_frames {
namespace {

SEQOPS_REGISTER(itemwise::ForGpu<Problem, QueueFrameCheck>(Definition()));

}  // namespace
}  // namespace seqops::ctc::used_frames
