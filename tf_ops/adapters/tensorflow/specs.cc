#include "tf_ops/adapters/tensorflow/specs.h"

#include <algorithm>
#include <set>
#include <string_view>

namespace seqops {
namespace {

// As in "logits: T" or "loss: float32".
std::string ArraySpec(const char* name, const Type& type) {
  return Concat(name, ": ",
                type.variable ? type.variable : ToString(type.allowed));
}

// As in "T: {int32, int64}".
std::string TypeSpec(const Input& input) {
  std::string names;
  for (const DType dtype : input.type.allowed.members()) {
    names += Concat(names.empty() ? "" : ", ", NameOf(dtype));
  }
  // The default lets a graph load that was stored before the op had this input.
  return input.optional
             ? Concat(input.type.variable, ": list({", names, "}) >= 0 = []")
             : Concat(input.type.variable, ": {", names, "}");
}

// As in "blank_index: int = 0".
std::string AttrSpec(const AnyAttr& attr) {
  return Concat(attr.name, ": ", KindOf(attr.default_value), " = ",
                ToString(attr.default_value));
}

}  // namespace

Specs SpecsOf(const Op& op) {
  Specs specs;
  std::set<std::string> variables;
  for (const Input& input : op.inputs) {
    specs.inputs.push_back(ArraySpec(input.name, input.type));
    const bool is_new =
        input.type.variable && variables.insert(input.type.variable).second;
    SEQOPS_CHECK(is_new || !input.optional);
    if (is_new) specs.attrs.push_back(TypeSpec(input));
  }
  for (const Output& output : op.outputs) {
    specs.outputs.push_back(ArraySpec(output.name, output.type));
  }
  for (const AnyAttr& attr : op.attrs) specs.attrs.push_back(AttrSpec(attr));
  return specs;
}

Status CheckListSize(const Input& input, int64_t size) {
  if (size <= 1) return {};
  return Status::Invalid(
      input.name, " must hold one tensor or none, but holds ", size, ".");
}

std::optional<int> InputUpdatedBy(const Call& call, int output) {
  constexpr std::string_view kPrefix = "updated_";
  const std::string_view name = call.op->outputs[output].name;
  if (name.substr(0, kPrefix.size()) != kPrefix) return std::nullopt;
  const size_t index =
      Call::IndexOf(call.op->inputs, name.data() + kPrefix.size());
  return std::count_if(call.inputs.begin(), call.inputs.begin() + index,
                       [](const Array& input) { return input.present; });
}

}  // namespace seqops
