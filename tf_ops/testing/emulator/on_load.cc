// Takes the place of adapters/tensorflow/on_load.cc in a library for tests.
// Each op that has a GPU kernel runs it on TensorFlow's CPU device, in the
// emulator, through the adapters that a real GPU uses.

#include <cstdlib>
#include <string>
#include <vector>

#include "tf_ops/adapters/tensorflow/definitions.h"
#include "tf_ops/adapters/tensorflow/platform.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/testing/emulator/stream.h"

SEQOPS_EXPORT XLA_FFI_Error* seqops_xla_emulated_gpu(XLA_FFI_CallFrame* frame);

namespace seqops {
namespace {

// TensorFlow's CPU frees the workspace and reads the results as soon as a
// kernel returns.
Status RunToTheEnd(const Call& call, Workspace& workspace, Stream stream) {
  const Status status =
      FindGpuKernel(call.op->name)->run(call, workspace, stream);
  const std::string fault = emulator::TheStream()->Finish();
  return fault.empty() ? status : Status::Internal(fault);
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const Op* op : Ops()) RegisterDefinition(*op);

  std::vector<CpuKernel> cpu_only;
  for (const CpuKernel& kernel : CpuKernels()) {
    if (!FindGpuKernel(kernel.op->name)) cpu_only.push_back(kernel);
  }
  RegisterKernels(cpu_only, kCpuPlatform);

  Platform platform = kCpuPlatform;
  platform.target = kGpuTarget;
  platform.handler = seqops_xla_emulated_gpu;
  FindStream find_stream = [](auto*) -> Stream {
    return emulator::TheStream();
  };
  // This lets a test see what the real adapters do on a device with no stream.
  if (std::getenv("SEQOPS_TEST_WITHOUT_STREAM")) {
    platform.handler = seqops_xla_gpu;
    find_stream = FindCudaStream;
  }
  std::vector<GpuKernel> kernels = GpuKernels();
  for (GpuKernel& kernel : kernels) kernel.run = RunToTheEnd;
  RegisterKernels(kernels, platform, find_stream);
  return true;
}();

}  // namespace
}  // namespace seqops
