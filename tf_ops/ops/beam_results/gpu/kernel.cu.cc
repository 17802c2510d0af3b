#include "tf_ops/ops/itemwise/gpu/kernel.cu.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/beam_results/op.h"

namespace seqops::beam_results {
namespace {

Status QueueCheck(Problem& problem, cuda::ValueCheck& check) {
  check.SpareCopyOf(kHistory);
  const int64_t longest =
      problem.batch * (problem.prompt_size + 1) + problem.end_count + 1;
  return check.Require(itemwise::NoneIsBad<Problem>{problem, longest});
}

SEQOPS_REGISTER(itemwise::ForGpu<Problem, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::beam_results
