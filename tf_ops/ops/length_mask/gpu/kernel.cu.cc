#include "tf_ops/ops/itemwise/gpu/kernel.cu.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/length_mask/op.h"

namespace seqops::length_mask {
namespace {

Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  return check.Require(
      cuda::LengthsFit{problem.lengths, problem.batch, problem.time});
}

SEQOPS_REGISTER(itemwise::ForGpu<Problem, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::length_mask
