#include "tf_ops/core/shape_inference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "tf_ops/core/limits.h"

namespace seqops {
namespace {

Status WrongShape(const char* name, const Axes& axes, const Shape& shape) {
  std::string expected;
  for (const Axis& axis : axes) {
    if (!expected.empty()) expected += ", ";
    expected += axis.name ? axis.name : std::to_string(axis.fixed_size);
  }
  return Status::Invalid(name, " must have shape [", expected, "], but has ",
                         ToString(shape), ".");
}

// An empty array costs no memory, so its other sizes can be absurd.
Status CheckSize(const char* name, const Array& array) {
  double count = 1;
  for (const int64_t size : array.shape) count *= std::max<int64_t>(size, 1);
  if (count <= kMostElements) return {};
  return Status::Invalid(name, " ", ToString(array.shape),
                         " is too large: the product of its sizes other than 0 "
                         "may be at most 2^",
                         std::ilogb(kMostElements), ".");
}

// The first input that has this type variable, if the call has any.
std::optional<size_t> FirstOfType(const Call& call, const Type& type) {
  for (size_t i = 0; type.variable && i < call.inputs.size(); ++i) {
    const char* variable = call.op->inputs[i].type.variable;
    if (call.inputs[i].present && variable &&
        std::strcmp(variable, type.variable) == 0) {
      return i;
    }
  }
  return std::nullopt;
}

Status CheckInput(const Call& call, size_t index) {
  const Input& declared = call.op->inputs[index];
  const Array& input = call.inputs[index];
  if (!input.present) {
    if (declared.optional) return {};
    return Status::Invalid(call.op->name, " needs the input ", declared.name,
                           ".");
  }
  if (!declared.type.allowed.contains(input.dtype)) {
    return Status::Invalid(declared.name, " must be ",
                           ToString(declared.type.allowed), ", but is ",
                           NameOf(input.dtype), ".");
  }
  const size_t first = FirstOfType(call, declared.type).value_or(index);
  if (call.inputs[first].dtype != input.dtype) {
    return Status::Invalid(declared.name, " is ", NameOf(input.dtype),
                           ", but must have the type of ",
                           call.op->inputs[first].name, ", ",
                           NameOf(call.inputs[first].dtype), ".");
  }
  return CheckSize(declared.name, input);
}

DType TypeOf(const Call& call, const Output& output) {
  if (!output.type.variable) return output.type.allowed.first();
  const std::optional<size_t> input = FirstOfType(call, output.type);
  SEQOPS_CHECK(input.has_value());
  return call.inputs[*input].dtype;
}

}  // namespace

ShapeInference::ShapeInference(const Call& call)
    : call_(call),
      input_axes_(call.op->inputs.size()),
      output_axes_(call.op->outputs.size()),
      outputs_(call.op->outputs.size()) {}

Status ShapeInference::Run() {
  const Op& op = *call_.op;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    SEQOPS_RETURN_IF_ERROR(CheckInput(call_, i));
  }
  SEQOPS_RETURN_IF_ERROR(op.infer(call_, *this));
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (!outputs_[i].present) {
      return Status::Internal(op.name, " gives ", op.outputs[i].name,
                              " no shape.");
    }
    SEQOPS_RETURN_IF_ERROR(CheckSize("The result", outputs_[i]));
  }
  return {};
}

Status ShapeInference::Expect(const Input& declared, const Axes& axes) {
  const std::vector<Input>& all = call_.op->inputs;
  const char* name = declared.name;
  const size_t index = Call::IndexOf(all, name);
  const Array& input = call_.inputs[index];
  if (!input.present || !input.rank_known) return {};
  if (input.shape.size() != axes.size()) {
    return WrongShape(name, axes, input.shape);
  }
  input_axes_[index] = axes;
  for (int i = 0; i < input.rank(); ++i) {
    const Axis& axis = axes[i];
    const int64_t actual = input.shape[i];
    const int64_t expected = size(axis);
    if (actual == kUnknown || actual == expected) continue;
    if (axis.id == Axis::kFixed) return WrongShape(name, axes, input.shape);
    if (expected != kUnknown) {
      const size_t other = bindings_[axis.id].input;
      return Status::Invalid(
          name, " ", ToString(input.shape), " and ", all[other].name, " ",
          ToString(call_.inputs[other].shape), " differ in their ", axis.name,
          " axis: ", actual, " and ", expected, ".");
    }
    if (bindings_.size() <= static_cast<size_t>(axis.id)) {
      bindings_.resize(axis.id + 1);
    }
    bindings_[axis.id] = {actual, index};
  }
  return {};
}

Status ShapeInference::ExpectLengths(const Input& input) {
  if (call_[input].rank() == 2) {
    return Expect(input, {kBatchAxis, Axis::Fixed(1)});
  }
  return Expect(input, {kBatchAxis});
}

void ShapeInference::Produce(const Output& declared, const Axes& axes) {
  const size_t index = Call::IndexOf(call_.op->outputs, declared.name);
  output_axes_[index] = axes;
  Array& output = outputs_[index];
  output = {true, true, {}, TypeOf(call_, declared)};
  output.shape.reserve(axes.size());
  for (const Axis& axis : axes) output.shape.push_back(size(axis));
}

void ShapeInference::ProduceUnknownRank(const Output& output) {
  Produce(output, {});
  outputs_[Call::IndexOf(call_.op->outputs, output.name)].rank_known = false;
}

int64_t ShapeInference::size(const Axis& axis) const {
  if (axis.id == Axis::kFixed) return axis.fixed_size;
  const bool bound = static_cast<size_t>(axis.id) < bindings_.size();
  return bound ? bindings_[axis.id].size : kUnknown;
}

Status ShapeInference::CheckDynamicSizes() const {
  if (call_.dynamic_sizes == nullptr) return {};
  for (const Axes& axes : input_axes_) {
    for (const Axis& axis : axes) {
      if (axis.id == Axis::kFixed) continue;
      const int32_t least = call_.dynamic_sizes[axis.id];
      const int32_t greatest = call_.dynamic_sizes[axis_count() + axis.id];
      if (least != greatest) {
        return Status::Invalid("The inputs of ", call_.op->name,
                               " differ in their ", axis.name, " axis: ", least,
                               " and ", greatest, ".");
      }
      if (!LengthFits(least, size(axis))) {
        return Status::Invalid("dynamic_sizes gives the ", axis.name, " axis ",
                               least, " of its ", size(axis), " entries.");
      }
    }
  }
  return {};
}

}  // namespace seqops
