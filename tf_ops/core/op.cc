#include "tf_ops/core/op.h"

#include <iomanip>
#include <limits>
#include <utility>

namespace seqops {

const char* KindOf(const AttrValue& value) {
  if (std::holds_alternative<int64_t>(value)) return "int";
  return std::holds_alternative<bool>(value) ? "bool" : "float";
}

std::string ToString(const AttrValue& value) {
  constexpr int kDigits = std::numeric_limits<float>::max_digits10;
  return std::visit(
      [](auto x) {
        return Concat(std::boolalpha, std::setprecision(kDigits), x);
      },
      value);
}

Call::Call(const Op& op)
    : op(&op), inputs(op.inputs.size()), outputs(op.outputs.size()) {
  attrs.reserve(op.attrs.size());
  for (const AnyAttr& attr : op.attrs) attrs.push_back(attr.default_value);
}

Status Call::Deliver(const Output& declared, Shape shape,
                     const void* values) const {
  if (!allocate) {
    return Status::Invalid(op->name, " needs a way to allocate ", declared.name,
                           " as it runs.");
  }
  Array output = (*this)[declared];
  output.shape = std::move(shape);
  SEQOPS_RETURN_IF_ERROR(allocate(IndexOf(op->outputs, declared.name), output));
  std::copy_n(static_cast<const char*>(values), output.bytes(),
              output.As<char>());
  return {};
}

Status Call::SetInput(std::string_view name, Array array) {
  const std::optional<size_t> index = Find(op->inputs, name);
  if (!index) return Status::Invalid(op->name, " has no input ", name, ".");
  if (inputs[*index].present) return Status::Invalid(name, " is given twice.");
  inputs[*index] = std::move(array);
  return {};
}

Status Call::SetAttr(std::string_view name, AttrValue value) {
  const std::optional<size_t> index = Find(op->attrs, name);
  if (!index) return Status::Invalid(op->name, " has no attribute ", name, ".");
  if (value.index() != attrs[*index].index()) {
    return Status::Invalid(name, " must be ", KindOf(attrs[*index]),
                           ", but is ", KindOf(value), ".");
  }
  attrs[*index] = value;
  return {};
}

}  // namespace seqops
