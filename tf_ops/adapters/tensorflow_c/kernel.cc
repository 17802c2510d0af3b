#include "tf_ops/adapters/tensorflow_c/kernel.h"

#include <utility>
#include <variant>
#include <vector>

#include "tf_ops/adapters/tensorflow/specs.h"
#include "tf_ops/adapters/tensorflow_c/threads.h"
#include "tf_ops/adapters/threads/own_threads.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops::tensorflow_c {
namespace {

using OwnedTensor = std::unique_ptr<TF_Tensor, Deleter<TF_DeleteTensor>>;

constexpr std::pair<TF_DataType, DType> kTypes[] = {
    {TF_FLOAT, DType::kFloat32}, {TF_INT32, DType::kInt32},
    {TF_INT64, DType::kInt64},   {TF_BOOL, DType::kBool},
    {TF_HALF, DType::kFloat16},  {TF_BFLOAT16, DType::kBFloat16},
    {TF_DOUBLE, DType::kFloat64}};

Status ToDType(TF_DataType type, DType* dtype) {
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs != type) continue;
    *dtype = ours;
    return {};
  }
  return Status::Invalid("No op of tf-seqops takes TensorFlow's type ",
                         int(type), ".");
}

TF_DataType FromDType(DType dtype) {
  for (const auto& [theirs, ours] : kTypes) {
    if (ours == dtype) return theirs;
  }
  SEQOPS_CHECK(false);
}

constexpr std::pair<TF_Code, Status::Kind> kCodes[] = {
    {TF_INVALID_ARGUMENT, Status::Kind::kInvalid},
    {TF_RESOURCE_EXHAUSTED, Status::Kind::kExhausted},
    {TF_INTERNAL, Status::Kind::kInternal}};

Status FromTensorFlow(const TF_Status* status) {
  switch (TF_GetCode(status)) {
    case TF_OK:
      return {};
    case TF_INVALID_ARGUMENT:
      return Status::Invalid(TF_Message(status));
    case TF_RESOURCE_EXHAUSTED:
      return Status::Exhausted(TF_Message(status));
    default:
      return Status::Internal("TensorFlow failed: ", TF_Message(status));
  }
}

TF_Status* ToTensorFlow(const Status& error, TF_Status* status) {
  for (const auto& [code, kind] : kCodes) {
    if (kind == error.kind())
      TF_SetStatus(status, code, error.message().c_str());
  }
  return status;
}

struct Node {
  CpuKernel kernel;
  // What every call of the node has in common.
  Call call;
};

void GetAttr(TF_OpKernelConstruction* context, const char* name, int64_t& value,
             TF_Status* status) {
  TF_OpKernelConstruction_GetAttrInt64(context, name, &value, status);
}
void GetAttr(TF_OpKernelConstruction* context, const char* name, float& value,
             TF_Status* status) {
  TF_OpKernelConstruction_GetAttrFloat(context, name, &value, status);
}
void GetAttr(TF_OpKernelConstruction* context, const char* name, bool& value,
             TF_Status* status) {
  TF_Bool byte = 0;
  TF_OpKernelConstruction_GetAttrBool(context, name, &byte, status);
  value = byte;
}

// Fills in the attributes, and which inputs are present.
Status ReadNode(TF_OpKernelConstruction* context, Call& call,
                TF_Status* status) {
  const Op& op = *call.op;
  for (size_t i = 0; i < op.attrs.size(); ++i) {
    std::visit(
        [&](auto& value) { GetAttr(context, op.attrs[i].name, value, status); },
        call.attrs[i]);
    SEQOPS_RETURN_IF_ERROR(FromTensorFlow(status));
  }
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    int32_t tensors = 1, unused;
    if (op.inputs[i].optional) {
      TF_OpKernelConstruction_GetAttrSize(context, op.inputs[i].type.variable,
                                          &tensors, &unused, status);
      SEQOPS_RETURN_IF_ERROR(FromTensorFlow(status));
      SEQOPS_RETURN_IF_ERROR(CheckListSize(op.inputs[i], tensors));
    }
    call.inputs[i].present = tensors == 1;
    call.inputs[i].dtype = op.inputs[i].type.allowed.first();
  }
  return {};
}

// One run of a node. It does the steps of core/kernel.h, and holds the tensors
// meanwhile.
class Run {
 public:
  Run(const Node& node, TF_OpKernelContext* context, TF_Status* status)
      : kernel_(node.kernel),
        call_(node.call),
        context_(context),
        status_(status) {
    tensors_.reserve(call_.inputs.size() + call_.op->outputs.size() + 1);
  }

  Status Compute() {
    SEQOPS_RETURN_IF_ERROR(ReadInputs());
    SEQOPS_RETURN_IF_ERROR(AllocateOutputs());
    OwnThreads pool(ThreadsOfAnOp());
    const int64_t bytes = kernel_.workspace_bytes(call_, pool.size());
    SEQOPS_RETURN_IF_ERROR(CheckHostMemory(call_, bytes));
    void* memory = nullptr;
    TF_AllocatorAttributes on_host = {TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE,
                                      true};
    SEQOPS_RETURN_IF_ERROR(
        Hold(TF_AllocateTemp(context_, TF_UINT8, &bytes, 1, &on_host, status_),
             &memory));
    Workspace workspace(memory, bytes);
    return kernel_.run(call_, workspace, pool);
  }

 private:
  // Takes what a function of TensorFlow has just returned.
  Status Hold(TF_Tensor* tensor, void** data) {
    SEQOPS_RETURN_IF_ERROR(FromTensorFlow(status_));
    tensors_.emplace_back(tensor);
    // An empty tensor may have no buffer to ask.
    *data = TF_TensorElementCount(tensor) ? TF_TensorData(tensor) : nullptr;
    return {};
  }

  Status ReadInputs() {
    int index = 0;
    for (Array& input : call_.inputs) {
      if (!input.present) continue;
      TF_Tensor* tensor = nullptr;
      TF_GetInput(context_, index++, &tensor, status_);
      SEQOPS_RETURN_IF_ERROR(Hold(tensor, &input.data));
      input.shape.resize(TF_NumDims(tensor));
      for (size_t axis = 0; axis < input.shape.size(); ++axis) {
        input.shape[axis] = TF_Dim(tensor, axis);
      }
      SEQOPS_RETURN_IF_ERROR(ToDType(TF_TensorType(tensor), &input.dtype));
    }
    return {};
  }

  Status AllocateOutputs() {
    ShapeInference shapes(call_);
    SEQOPS_RETURN_IF_ERROR(shapes.Run());
    call_.outputs = shapes.TakeOutputs();
    call_.allocate = [this](int index, Array& output) {
      SEQOPS_RETURN_IF_ERROR(CheckHostMemory(call_, output.bytes()));
      if (const std::optional<int> input = InputUpdatedBy(call_, index)) {
        // TensorFlow reuses only memory that the context alone refers to.
        tensors_[*input].reset();
        int reused;
        return Hold(TF_ForwardInputOrAllocateOutput(
                        context_, &*input, 1, index, output.shape.data(),
                        output.rank(), &reused, status_),
                    &output.data);
      }
      return Hold(TF_AllocateOutput(context_, index, FromDType(output.dtype),
                                    output.shape.data(), output.rank(),
                                    output.bytes(), status_),
                  &output.data);
    };
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      if (!call_.outputs[i].has_all_sizes()) continue;
      SEQOPS_RETURN_IF_ERROR(call_.allocate(i, call_.outputs[i]));
    }
    return {};
  }

  const CpuKernel& kernel_;
  Call call_;
  TF_OpKernelContext* const context_;
  TF_Status* const status_;
  std::vector<OwnedTensor> tensors_;
};

}  // namespace

void* CreateNode(const CpuKernel& kernel, TF_OpKernelConstruction* context) {
  const OwnedStatus status(TF_NewStatus());
  auto* node = new Node{kernel, Call(*kernel.op)};
  if (const Status error = ReadNode(context, node->call, status.get());
      !error.ok()) {
    TF_OpKernelConstruction_Failure(context, ToTensorFlow(error, status.get()));
  }
  return node;
}

void ComputeNode(void* node, TF_OpKernelContext* context) {
  const OwnedStatus status(TF_NewStatus());
  const Status error =
      Run(*static_cast<const Node*>(node), context, status.get()).Compute();
  if (!error.ok()) {
    TF_OpKernelContext_Failure(context, ToTensorFlow(error, status.get()));
  }
}

void DeleteNode(void* node) { delete static_cast<Node*>(node); }

}  // namespace seqops::tensorflow_c
