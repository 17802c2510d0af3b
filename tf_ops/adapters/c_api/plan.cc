#include "tf_ops/adapters/c_api/plan.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <numeric>

#include "tf_ops/adapters/c_api/arguments.h"
#include "tf_ops/adapters/c_api/json.h"
#include "tf_ops/adapters/threads/openmp_threads.h"
#include "tf_ops/adapters/threads/own_threads.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/registry.h"

namespace seqops {
namespace {

constexpr int64_t kMostThreads = 1 << 16;

// The value of cudaStreamLegacy, which is CUDA's other name for the default
// stream. The kernels refuse null, by which a framework says that it has none.
constexpr intptr_t kDefaultStream = 1;

// Returns the block that seqops_call describes.
int64_t* Packed(const std::vector<Array>& outputs) {
  constexpr int64_t kCell = sizeof(int64_t);
  int64_t numbers = 0, cells = 0;
  for (const Array& output : outputs) {
    numbers += 3 + output.rank();
    cells += CeilDiv(output.bytes(), kCell);
  }
  const int64_t bytes = kCell * (2 + numbers + cells);
  auto* const block = static_cast<int64_t*>(std::malloc(bytes));
  if (block == nullptr) throw std::bad_alloc();
  int64_t *next = block, *data = block + 2 + numbers;
  *next++ = bytes;
  *next++ = numbers;
  for (const Array& output : outputs) {
    *next++ = reinterpret_cast<intptr_t>(NameOf(output.dtype));
    *next++ = kCell * (data - block);
    *next++ = output.rank();
    next = std::copy(output.shape.begin(), output.shape.end(), next);
    std::copy_n(output.As<char>(), output.bytes(),
                reinterpret_cast<char*>(data));
    data += CeilDiv(output.bytes(), kCell);
  }
  return block;
}

Status CheckData(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Array& input = call.inputs[i];
    if (input.present && input.data == nullptr && input.Count() > 0) {
      return Status::Invalid(call.op->inputs[i].name, " has no data.");
    }
  }
  return {};
}

}  // namespace

Status Plan::Read(const SeqOpsCall& given) {
  SEQOPS_RETURN_IF_ERROR(SetArguments(given, call_));
  SEQOPS_RETURN_IF_ERROR(shapes_.Run());
  call_.outputs = shapes_.TakeOutputs();
  for (const Output& declared : call_.op->outputs) {
    const Array& output = call_[declared];
    outputs_.push_back({declared.name, NameOf(output.dtype),
                        output.rank_known ? output.rank() : kUnknown,
                        output.shape.data(), nullptr});
  }
  outputs = outputs_.data();
  return {};
}

Status Plan::ChooseKernel(std::string_view device, int64_t threads) {
  for (const Array& input : call_.inputs) {
    if (!input.has_all_sizes()) {
      return Status::Invalid("A kernel needs all sizes to be known.");
    }
  }
  const char* const op = call_.op->name;
  if (device == "gpu" && (gpu_ = FindGpuKernel(op))) {
    workspace_bytes = gpu_->workspace_bytes(call_);
    return {};
  }
  if (device != "cpu" || !(cpu_ = FindCpuKernel(op))) {
    return Status::Invalid(op, " has no kernel for ", device, ".");
  }
  for (const Array& output : call_.outputs) {
    if (!output.has_all_sizes()) continue;
    SEQOPS_RETURN_IF_ERROR(CheckHostMemory(call_, output.bytes()));
  }
  threads_ = std::clamp<int64_t>(threads, 1, kMostThreads);
  workspace_bytes = cpu_->workspace_bytes(call_, threads_);
  return CheckHostMemory(call_, workspace_bytes);
}

Status Plan::Run(void* const* input_data, void* const* output_data,
                 void* memory, void* executor) const {
  if (!cpu_ && !gpu_) return Status::Invalid("A run needs a device.");
  Call call = call_;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.inputs[i].present) call.inputs[i].data = input_data[i];
  }
  SEQOPS_RETURN_IF_ERROR(CheckData(call));
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    call.outputs[i].data = output_data[i];
  }
  Workspace workspace(memory, workspace_bytes);
  if (gpu_) {
    return gpu_->run(call, workspace,
                     executor ? static_cast<Stream>(executor)
                              : reinterpret_cast<Stream>(kDefaultStream));
  }
  if (executor) {
    OpenMpThreads team(reinterpret_cast<OpenMpThreads::Parallel>(executor),
                       threads_);
    return cpu_->run(call, workspace, team);
  }
  OwnThreads pool(threads_);
  return cpu_->run(call, workspace, pool);
}

Status Plan::RunOnce(int64_t** results) {
  SEQOPS_RETURN_IF_ERROR(CheckData(call_));
  std::vector<std::unique_ptr<char[]>> memory;
  memory.reserve(call_.outputs.size() + 1);
  const auto take = [&](int64_t bytes) {
    return memory.emplace_back(new char[bytes]).get();
  };
  for (Array& output : call_.outputs) {
    if (output.has_all_sizes()) output.data = take(output.bytes());
  }
  call_.allocate = [&](int index, Array& output) {
    SEQOPS_RETURN_IF_ERROR(CheckHostMemory(call_, output.bytes()));
    output.data = take(output.bytes());
    call_.outputs[index] = output;
    return Status();
  };
  Workspace workspace(take(workspace_bytes), workspace_bytes);
  OwnThreads pool(threads_);
  SEQOPS_RETURN_IF_ERROR(cpu_->run(call_, workspace, pool));
  // A kernel that has nothing to do delivers nothing.
  for (Array& output : call_.outputs) {
    std::replace(output.shape.begin(), output.shape.end(), kUnknown,
                 int64_t{0});
  }
  *results = Packed(call_.outputs);
  return {};
}

std::string Plan::AxesAsJson() const {
  const auto describe = [](const Axis& axis) {
    return JsonObject(
        {{"id", axis.id == Axis::kFixed ? "null" : Concat(axis.id)},
         {"name", Quoted(axis.name)}});
  };
  const auto list = [&](size_t arrays, auto axes_of) {
    std::vector<int> indices(arrays);
    std::iota(indices.begin(), indices.end(), 0);
    return JsonList(indices, [&](int index) {
      return JsonList((shapes_.*axes_of)(index), describe);
    });
  };
  return JsonObject(
      {{"inputs", list(call_.inputs.size(), &ShapeInference::input_axes)},
       {"outputs", list(call_.outputs.size(), &ShapeInference::output_axes)}});
}

}  // namespace seqops
