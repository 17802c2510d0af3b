#include "tf_ops/testing/run_op.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "tf_ops/core/registry.h"
#include "tf_ops/core/shape_inference.h"
#include "tf_ops/simd/instruction_set.h"
#include "tf_ops/testing/emulator/emulator.h"
#include "tf_ops/testing/emulator/stream.h"

namespace seqops::testing {
namespace {

// Read as any type, these bytes are NaN or -1, a huge number, and 0.
constexpr uint8_t kPoisons[] = {0xff, 0x7b, 0x00};
constexpr int kThreads[] = {1, 2, 7};

std::string& Device() {
  static auto* const device = new std::string;
  return *device;
}

// Calls `execute(call, round, allocate)` to run the kernel once for each
// poison. `allocate(bytes)` gives it a workspace.
template <typename Execute>
Result RunRounds(const Op& op, Arguments arguments, bool aligned,
                 Execute execute) {
  for (Argument& argument : arguments) {
    Tensor* input = std::get_if<Tensor>(&argument.value);
    if (input) *input = input->Copy(aligned);
  }
  Call call = MakeCall(op, arguments);
  ShapeInference shapes(call);
  if (const Status status = shapes.Run(); !status.ok())
    return {&op, status.message(), {}};

  std::vector<Result> results;
  for (const uint8_t poison : kPoisons) {
    Result& result = results.emplace_back(Result{&op, "", {}});
    result.outputs.resize(op.outputs.size());
    call.outputs = shapes.outputs();
    call.allocate = [&](int index, Array& output) {
      result.outputs[index] =
          Tensor(output.dtype, output.shape, poison, aligned);
      output = result.outputs[index].array();
      return Status();
    };
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      if (call.outputs[i].has_all_sizes())
        (void)call.allocate(i, call.outputs[i]);
    }
    Tensor memory;
    std::optional<Workspace> workspace;
    const auto allocate = [&](int64_t bytes) -> Workspace& {
      memory = Tensor(DType::kBool, {bytes}, poison);
      return workspace.emplace(memory.array().data, bytes);
    };
    result.error = execute(call, results.size() - 1, allocate).message();
    if (!result.error.empty()) return result;
  }
  for (const Output& output : op.outputs) {
    const std::string first = results[0][output].bytes();
    const auto same = [&](const Result& other) {
      return other[output].bytes() == first;
    };
    EXPECT_TRUE(std::all_of(results.begin(), results.end(), same))
        << "The output " << output.name
        << " changes with the schedule, or with what memory held.";
  }
  return results[0];
}

}  // namespace

Threads::~Threads() {
  for (std::thread& thread : threads_) thread.join();
}

Call MakeCall(const Op& op, const Arguments& arguments) {
  Call call(op);
  for (const auto& [name, value] : arguments) {
    const Tensor* input = std::get_if<Tensor>(&value);
    const Status status = input
                              ? call.SetInput(name, input->array())
                              : call.SetAttr(name, std::get<AttrValue>(value));
    EXPECT_EQ(status.message(), "");
  }
  return call;
}

Result RunKernel(const CpuKernel& kernel, const Arguments& arguments) {
  return RunRounds(
      *kernel.op, arguments, /*aligned=*/false,
      [&](const Call& call, int round, auto allocate) {
        Threads pool(kThreads[round]);
        return kernel.run(
            call, allocate(kernel.workspace_bytes(call, pool.size())), pool);
      });
}

Result RunKernel(const GpuKernel& kernel, const Arguments& arguments,
                 bool aligned) {
  const auto execute = [&](const Call& call, int round, auto allocate) {
    static std::atomic<uint32_t> seed = 0;
    emulator::SetSchedule({static_cast<emulator::Schedule::Order>(round),
                           ++seed, kPoisons[round]});
    const Status status = kernel.run(
        call, allocate(kernel.workspace_bytes(call)), emulator::TheStream());
    const std::string fault = emulator::TheStream()->Finish();
    return fault.empty() ? status : Status::Internal(fault);
  };
  const Result result = RunRounds(*kernel.op, arguments, aligned, execute);
  if (result.error.empty()) return result;
  emulator::TheStream()->capturing = true;
  Result captured = RunRounds(*kernel.op, arguments, aligned, execute);
  emulator::TheStream()->capturing = false;
  captured.error = result.error;
  return captured;
}

Result RunOp(const Op& op, const Arguments& arguments) {
  const CpuKernel* cpu = FindCpuKernel(op.name);
  const GpuKernel* gpu = FindGpuKernel(op.name);
  SEQOPS_CHECK(OnGpu() ? gpu != nullptr : cpu != nullptr);
  return OnGpu() ? RunKernel(*gpu, arguments, Device() == "gpu")
                 : RunKernel(*cpu, arguments);
}

bool OnGpu() { return Device().find("gpu") == 0; }

void DeviceTest::SetUp() {
  Device() = GetParam();
  if (OnGpu()) return;
  ASSERT_TRUE(simd::CapInstructionSet(GetParam()));
  if (NameOf(simd::ActiveInstructionSet()) != GetParam()) GTEST_SKIP();
}

}  // namespace seqops::testing
