// The functions of interface.h that tell about the library. They are not ops,
// so that asking does not start TensorFlow's runtime.

#include <cmath>
#include <iomanip>
#include <string>
#include <variant>

#include "tf_ops/adapters/c_api/interface.h"
#include "tf_ops/adapters/c_api/json.h"
#include "tf_ops/core/limits.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/simd/instruction_set.h"

namespace seqops {
namespace {

std::string TypesOf(const Type& type) {
  return JsonList(type.allowed.members(),
                  [](DType dtype) { return Quoted(NameOf(dtype)); });
}

std::string DescribeInput(const Input& input) {
  return JsonObject({{"name", Quoted(input.name)},
                     {"types", TypesOf(input.type)},
                     {"variable", Quoted(input.type.variable)},
                     {"optional", input.optional ? "true" : "false"}});
}

std::string DescribeOutput(const Output& output) {
  return JsonObject({{"name", Quoted(output.name)},
                     {"types", TypesOf(output.type)},
                     {"variable", Quoted(output.type.variable)}});
}

std::string DescribeAttr(const AnyAttr& attr) {
  std::string value = ToString(attr.default_value);
  // JSON has no infinity, but readers take a number this large for it.
  const float* const number = std::get_if<float>(&attr.default_value);
  if (number && std::isinf(*number)) value = *number < 0 ? "-1e999" : "1e999";
  return JsonObject({{"name", Quoted(attr.name)},
                     {"type", Quoted(KindOf(attr.default_value))},
                     {"default", value}});
}

Member DescribeOp(const Op* op) {
  return {op->name,
          JsonObject({{"inputs", JsonList(op->inputs, DescribeInput)},
                      {"outputs", JsonList(op->outputs, DescribeOutput)},
                      {"attrs", JsonList(op->attrs, DescribeAttr)}})};
}

std::string Describe() {
  const auto op_name = [](const auto& kernel) {
    return Quoted(kernel.op->name);
  };
  const auto limit = [](const auto& entry) {
    return Member{entry.first, Concat(std::setprecision(17), entry.second)};
  };
  return JsonObject(
      {{"ops", JsonObject(Ops(), DescribeOp)},
       {"cpu_ops", JsonList(CpuKernels(), op_name)},
       {"gpu_ops", JsonList(GpuKernels(), op_name)},
       {"instruction_sets", JsonList(simd::kInstructionSetNames, Quoted)},
       {"limits", JsonObject(kSharedLimits, limit)}});
}

}  // namespace
}  // namespace seqops

const char* seqops_describe() {
  static const auto* const text = new std::string(seqops::Describe());
  return text->c_str();
}

const char* seqops_simd() {
  return NameOf(seqops::simd::ActiveInstructionSet());
}

int seqops_limit_simd(const char* name) {
  return seqops::simd::CapInstructionSet(name);
}
