// Greedy decoding on a GPU, for the ops that build on it.

#ifndef TF_OPS_OPS_CTC_GREEDY_GPU_KERNEL_CU_H_
#define TF_OPS_OPS_CTC_GREEDY_GPU_KERNEL_CU_H_

#include <cstdint>

#include "tf_ops/core/kernel.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/ops/ctc/greedy/op.h"

namespace seqops::ctc::greedy {

// What one read of the logits finds in each used frame.
struct BestClasses {
  BestClasses(const Logits& logits, Workspace& workspace)
      : classes(workspace.Take<int>(logits.batch * logits.time).data()),
        costs(workspace.Take<float>(logits.batch * logits.time).data()) {}

  int* classes;  // [B, T] It is a class only where the cost is finite.
  // [B, T] Minus its log-probability: NaN for a frame with NaN or +inf, and
  // +inf for one that rules out every class.
  float* costs;
};

Status QueueBestClasses(const FrameProblem& problem, const BestClasses& best,
                        Stream stream);

struct GpuScratch {
  GpuScratch(const FrameProblem& problem, Workspace& workspace)
      : probabilities(problem.refuse_probabilities, workspace),
        best(problem.logits, workspace),
        paths(workspace.Take<int>(problem.logits.batch * problem.logits.time)
                  .data()) {}

  cuda::ProbabilityCheck probabilities;
  BestClasses best;
  int* paths;  // [B, T] The best classes without the unused frames.
};

Status Queue(const Problem& problem, const GpuScratch& scratch, Stream stream);

}  // namespace seqops::ctc::greedy

#endif  // TF_OPS_OPS_CTC_GREEDY_GPU_KERNEL_CU_H_
