#include "tf_ops/ops/itemwise/gpu/kernel.cu.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/log_probabilities/op.h"

namespace seqops::log_probabilities {
namespace {

Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  return check.Require(
      itemwise::NoneIsBad<Problem>{problem, problem.frames * problem.classes});
}

SEQOPS_REGISTER(itemwise::ForGpu<Problem, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::log_probabilities
