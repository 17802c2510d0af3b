#include "tf_ops/ops/itemwise/gpu/kernel.cu.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/beam_follow/op.h"

namespace seqops::beam_follow {
namespace {

Status CheckNothing(Problem&, cuda::ValueCheck&) { return {}; }

SEQOPS_REGISTER(itemwise::ForGpu<Problem, CheckNothing>(Definition()));

}  // namespace
}  // namespace seqops::beam_follow
