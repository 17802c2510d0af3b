// An op's code for one device. An adapter runs any kernel in four steps:
//
//   1. ShapeInference checks the inputs, and gives the outputs' shapes and
//   types.
//   2. The adapter allocates the outputs whose sizes that gave,
//   3. and kernel.workspace_bytes of scratch memory.
//   4. kernel.run checks the values and computes.
//
// The adapter owns all memory, threads and streams. A kernel writes every
// element of its outputs, with the same bits on every run.

#ifndef TF_OPS_CORE_KERNEL_H_
#define TF_OPS_CORE_KERNEL_H_

#include <cstdint>

#include "tf_ops/core/host/huge_pages.h"
#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/host/parallel.h"
#include "tf_ops/core/op.h"
#include "tf_ops/core/status.h"
#include "tf_ops/core/workspace.h"

namespace seqops {

struct CpuKernel {
  const Op* op;
  // May depend on shapes but not on values, since XLA allocates the workspace
  // while it compiles. The result also suits any smaller number of threads.
  int64_t (*workspace_bytes)(const Call& call, int threads);
  Status (*run)(const Call& call, Workspace& workspace, ThreadPool& pool);
};

// A cudaStream_t.
using Stream = void*;

// A GPU kernel queues its work, and waits only for a check of the values, so
// that a bad one is the same error as on the CPU. cuda/value_check.cu.h makes
// such kernels. The stream's GPU must be the current one.
struct GpuKernel {
  const Op* op;
  // May depend on shapes but not on values.
  int64_t (*workspace_bytes)(const Call& call);
  Status (*run)(const Call& call, Workspace& workspace, Stream stream);
};

// Makes a kernel from an op's three parts:
//
//   Problem  The call in the op's own terms. It has `static Read(call)`,
//            `empty()` and `CheckValues()`.
//   Scratch  Its constructor takes the kernel's buffers from a Workspace. It is
//            run here to count their bytes, and kRun runs it to get them.
//   kRun     Computes. It is given only problems that are not empty, and whose
//            values have been checked.
template <typename Problem, typename Scratch, auto kRun>
CpuKernel MakeCpuKernel(const Op& op) {
  return {&op,
          [](const Call& call, int threads) {
            const Problem problem = Problem::Read(call);
            Workspace counter;
            if (!problem.empty()) (void)Scratch(problem, threads, counter);
            return counter.bytes();
          },
          [](const Call& call, Workspace& workspace, ThreadPool& pool) {
            const Problem problem = Problem::Read(call);
            const Status status = problem.CheckValues();
            if (!status.ok() || problem.empty()) return status;
            for (const Array& output : call.outputs) AdviseHugePages(output);
            const Status outcome = kRun(problem, workspace, pool);
            return IsInterrupted()
                       ? Status::Internal(call.op->name, " was interrupted.")
                       : outcome;
          }};
}

// The Scratch of a kernel that needs none.
struct NoScratch {
  template <typename... Arguments>
  explicit NoScratch(const Arguments&...) {}
};

}  // namespace seqops

#endif  // TF_OPS_CORE_KERNEL_H_
