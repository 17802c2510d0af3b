#include "tf_ops/ops/itemwise/gpu/kernel.cu.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/pad_labels/op.h"

namespace seqops::pad_labels {
namespace {

Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  return check.Require(cuda::RaggedRowsFit{problem.ragged});
}

SEQOPS_REGISTER(itemwise::ForGpu<Problem, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::pad_labels
