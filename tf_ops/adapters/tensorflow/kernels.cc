#include "tf_ops/adapters/tensorflow/kernels.h"

#include <functional>
#include <utility>

#include "tensorflow/core/platform/threadpool.h"
#include "tf_ops/adapters/tensorflow/node.h"
#include "tf_ops/adapters/tensorflow/registration.h"
#include "tf_ops/adapters/tensorflow/specs.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/shape_inference.h"
#include "xla/stream_executor/stream.h"

namespace seqops {
namespace {

namespace tf = ::tensorflow;

class IntraOpPool : public ThreadPool {
 public:
  explicit IntraOpPool(tf::OpKernelContext* context)
      : threads_(*context->device()->tensorflow_cpu_worker_threads()) {}

  int size() const override { return threads_.num_threads; }
  void Schedule(std::function<void()> work) override {
    threads_.workers->Schedule(std::move(work));
  }
  bool ExpectsCallerToSleep() const override {
    return threads_.workers->CurrentThreadId() < 0;
  }

 private:
  const tf::DeviceBase::CpuWorkerThreads& threads_;
};

// Does the steps of core/kernel.h that are the same on every device.
class Adapter : public tf::OpKernel {
 public:
  Adapter(const Op& op, tf::OpKernelConstruction* context)
      : OpKernel(context), node_(op) {
    OP_REQUIRES_OK(context, ReadNode(*context, node_));
  }

  void Compute(tf::OpKernelContext* context) final {
    Call call = node_;
    OP_REQUIRES_OK(context, ReadInputsAndAllocateOutputs(context, call));
    OP_REQUIRES_OK(context, Run(context, call));
  }

 protected:
  // Refuses an allocation that the device's own allocator would wrongly grant.
  virtual Status CheckMemory(const Call& call, int64_t bytes) const = 0;
  virtual absl::Status Run(tf::OpKernelContext* context,
                           const Call& call) const = 0;

  absl::Status AllocateWorkspace(tf::OpKernelContext* context, const Call& call,
                                 int64_t bytes, tf::Tensor* memory) const {
    TF_RETURN_IF_ERROR(ToAbsl(CheckMemory(call, bytes)));
    return context->allocate_temp(tf::DT_UINT8, {bytes}, memory);
  }

 private:
  absl::Status ReadInputsAndAllocateOutputs(tf::OpKernelContext* context,
                                            Call& call) const {
    int index = 0;
    for (Array& input : call.inputs) {
      if (!input.present) continue;
      const tf::Tensor& tensor = context->input(index++);
      const auto dims = tensor.shape().dim_sizes();
      input.shape.assign(dims.begin(), dims.end());
      input.data = tensor.data();
      TF_RETURN_IF_ERROR(ToDType(tensor.dtype(), &input.dtype));
    }
    ShapeInference shapes(call);
    TF_RETURN_IF_ERROR(ToAbsl(shapes.Run()));
    call.outputs = shapes.TakeOutputs();
    call.allocate = [this, context](int index, Array& output) {
      const absl::Status status = Allocate(context, index, output);
      return status.ok() ? Status() : Status::Exhausted(status.message());
    };
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.outputs[i].has_all_sizes()) continue;
      TF_RETURN_IF_ERROR(ToAbsl(CheckMemory(call, call.outputs[i].bytes())));
      TF_RETURN_IF_ERROR(Allocate(context, i, call.outputs[i]));
    }
    return absl::OkStatus();
  }

  absl::Status Allocate(tf::OpKernelContext* context, int index,
                        Array& output) const {
    tf::TensorShape shape;
    TF_RETURN_IF_ERROR(tf::TensorShape::BuildTensorShape(output.shape, &shape));
    tf::Tensor* tensor;
    const std::optional<int> input = InputUpdatedBy(node_, index);
    TF_RETURN_IF_ERROR(input ? context->forward_input_or_allocate_output(
                                   {*input}, index, shape, &tensor)
                             : context->allocate_output(index, shape, &tensor));
    output.data = tensor->data();
    return absl::OkStatus();
  }

  // What every call of this node has in common.
  Call node_;
};

class CpuAdapter : public Adapter {
 public:
  CpuAdapter(CpuKernel kernel, tf::OpKernelConstruction* context)
      : Adapter(*kernel.op, context), kernel_(kernel) {}

 private:
  Status CheckMemory(const Call& call, int64_t bytes) const override {
    return CheckHostMemory(call, bytes);
  }

  absl::Status Run(tf::OpKernelContext* context,
                   const Call& call) const override {
    IntraOpPool pool(context);
    const int64_t bytes = kernel_.workspace_bytes(call, pool.size());
    tf::Tensor memory;
    TF_RETURN_IF_ERROR(AllocateWorkspace(context, call, bytes, &memory));
    Workspace workspace(memory.data(), bytes);
    return ToAbsl(kernel_.run(call, workspace, pool));
  }

  const CpuKernel kernel_;
};

class GpuAdapter : public Adapter {
 public:
  GpuAdapter(GpuKernel kernel, FindStream find_stream,
             tf::OpKernelConstruction* context)
      : Adapter(*kernel.op, context),
        kernel_(kernel),
        find_stream_(find_stream) {}

 private:
  // A GPU's allocator grants only memory that is really there.
  Status CheckMemory(const Call&, int64_t) const override { return {}; }

  // The workspace may be freed before the queued work has run. That is safe,
  // because the allocator hands it only to later work on the same stream.
  absl::Status Run(tf::OpKernelContext* context,
                   const Call& call) const override {
    const int64_t bytes = kernel_.workspace_bytes(call);
    tf::Tensor memory;
    TF_RETURN_IF_ERROR(AllocateWorkspace(context, call, bytes, &memory));
    Workspace workspace(memory.data(), bytes);
    return ToAbsl(kernel_.run(call, workspace, find_stream_(context)));
  }

  const GpuKernel kernel_;
  const FindStream find_stream_;
};

}  // namespace

// TensorFlow has already made the stream's GPU the current one.
Stream FindCudaStream(tf::OpKernelContext* context) {
  const tf::DeviceContext* device = context->op_device_context();
  if (device == nullptr || device->stream() == nullptr) return nullptr;
  return device->stream()->platform_specific_handle().stream;
}

void RegisterKernel(const CpuKernel& kernel, const char* device) {
  RegisterFactory(*kernel.op, device, [kernel](auto* context) {
    return new CpuAdapter(kernel, context);
  });
}

void RegisterKernel(const GpuKernel& kernel, const char* device,
                    FindStream find_stream) {
  RegisterFactory(*kernel.op, device, [=](auto* context) {
    return new GpuAdapter(kernel, find_stream, context);
  });
}

}  // namespace seqops
