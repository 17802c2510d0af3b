// Registers every op and its CPU kernel when TensorFlow loads the library.

#include <array>
#include <string>
#include <utility>

#include "tensorflow/c/ops.h"
#include "tf_ops/adapters/tensorflow/specs.h"
#include "tf_ops/adapters/tensorflow_c/kernel.h"
#include "tf_ops/core/registry.h"

namespace seqops::tensorflow_c {
namespace {

void RegisterDefinition(const Op& op, TF_Status* status) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder(op.name);
  const Specs specs = SpecsOf(op);
  for (const std::string& spec : specs.inputs) {
    TF_OpDefinitionBuilderAddInput(builder, spec.c_str());
  }
  for (const std::string& spec : specs.outputs) {
    TF_OpDefinitionBuilderAddOutput(builder, spec.c_str());
  }
  for (const std::string& spec : specs.attrs) {
    TF_OpDefinitionBuilderAddAttr(builder, spec.c_str());
  }
  // A shape function in C can neither read an attribute nor tell which optional
  // inputs are present. So Python sets the static shapes, from seqops_plan.
  TF_OpDefinitionBuilderSetShapeInferenceFunction(
      builder, TF_ShapeInferenceContextSetUnknownShape);
  TF_RegisterOpDefinition(builder, status);
}

// TensorFlow does not tell a create function which op it is for, so each kernel
// needs a function of its own.
template <size_t kIndex>
void* Create(TF_OpKernelConstruction* context) {
  return CreateNode(CpuKernels()[kIndex], context);
}
template <size_t... kIndices>
constexpr auto ListCreates(std::index_sequence<kIndices...>) {
  return std::array{Create<kIndices>...};
}
constexpr auto kCreates = ListCreates(std::make_index_sequence<64>());

// TensorFlow only queues these, and reports any failure once the library has
// loaded.
[[maybe_unused]] const bool kRegistered = [] {
  const OwnedStatus status(TF_NewStatus());
  SEQOPS_CHECK(CpuKernels().size() <= kCreates.size());
  for (size_t i = 0; i < CpuKernels().size(); ++i) {
    const Op& op = *CpuKernels()[i].op;
    RegisterDefinition(op, status.get());
    TF_RegisterKernelBuilder(op.name,
                             TF_NewKernelBuilder(op.name, "CPU", kCreates[i],
                                                 ComputeNode, DeleteNode),
                             status.get());
  }
  return true;
}();

}  // namespace
}  // namespace seqops::tensorflow_c
