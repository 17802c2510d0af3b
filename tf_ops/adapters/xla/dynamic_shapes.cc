#include "tf_ops/adapters/xla/dynamic_shapes.h"

#include <algorithm>

#include "xla/shape_util.h"

namespace seqops {

Call WithShapes(Call call, const Operands& operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]) continue;
    const xla::Shape& shape = operands[i]->shape;
    for (size_t dim = 0; dim < shape.dimensions().size(); ++dim) {
      call.inputs[i].shape.push_back(
          shape.is_dynamic_dimension(dim) ? kUnknown : shape.dimensions(dim));
    }
  }
  return call;
}

DynamicShapes::DynamicShapes(xla::XlaBuilder* builder,
                             const ShapeInference& shapes,
                             const Operands& operands)
    : builder_(builder), shapes_(shapes) {
  for (const auto& operand : operands) {
    any_ |= operand && operand->shape.is_dynamic();
  }
  for (size_t i = 0; any_ && i < operands.size(); ++i) {
    const Axes& axes = shapes.input_axes(i);
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      if (axes[dim].id == Axis::kFixed) continue;
      sizes_.resize(std::max<size_t>(sizes_.size(), axes[dim].id + 1));
      Size& size = sizes_[axes[dim].id];
      const int64_t bound = operands[i]->shape.dimensions(dim);
      const xla::XlaOp actual = xla::GetDimensionSize(operands[i]->value, dim);
      const bool first = size.bound == kUnknown;
      size = {first ? bound : std::min(size.bound, bound),
              size.dynamic && operands[i]->shape.is_dynamic_dimension(dim),
              first ? actual : xla::Min(size.least, actual),
              first ? actual : xla::Max(size.greatest, actual)};
    }
  }
}

Status DynamicShapes::MakeStatic(const Op& op, Operands& operands) const {
  for (size_t i = 0; any_ && i < operands.size(); ++i) {
    if (!operands[i]) continue;
    auto& [value, shape] = *operands[i];
    const Axes& axes = shapes_.input_axes(i);
    Shape bounds;
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      const Axis& axis = axes[dim];
      const bool fixed = axis.id == Axis::kFixed;
      bounds.push_back(fixed ? axis.fixed_size : sizes_[axis.id].bound);
      if (!shape.is_dynamic_dimension(dim)) continue;
      if (!axis.may_be_padded) {
        return Status::Invalid("Under XLA, the size of the ", axis.name,
                               " axis of ", op.inputs[i].name,
                               " must not depend on data.");
      }
      value = xla::RemoveDynamicDimension(value, dim);
    }
    // Inputs that agree on an axis can have different bounds for it.
    value = xla::Slice(value, Shape(bounds.size(), 0), bounds,
                       Shape(bounds.size(), 1));
    shape = xla::ShapeUtil::MakeShape(shape.element_type(), bounds);
    if (!op.inputs[i].padding) continue;

    const xla::XlaOp padding =
        xla::Broadcast(xla::ConvertElementType(
                           xla::ConstantR0(builder_, *op.inputs[i].padding),
                           shape.element_type()),
                       bounds);
    const xla::Shape indices = xla::ShapeUtil::MakeShape(xla::S32, bounds);
    for (size_t dim = 0; dim < axes.size(); ++dim) {
      if (axes[dim].id == Axis::kFixed) continue;
      const xla::XlaOp in_use = xla::Lt(xla::Iota(builder_, indices, dim),
                                        sizes_[axes[dim].id].least);
      value = xla::Select(in_use, value, padding);
    }
  }
  return {};
}

Operand DynamicShapes::Sizes() const {
  std::vector<xla::XlaOp> columns;
  for (const Size& size : sizes_) {
    const auto cell = [&](xla::XlaOp value) {
      return xla::Broadcast(
          size.bound == kUnknown ? xla::ConstantR0(builder_, 0) : value,
          {1, 1});
    };
    columns.push_back(
        xla::ConcatInDim(builder_, {cell(size.least), cell(size.greatest)}, 0));
  }
  const int64_t axes = columns.size();
  return {xla::ConcatInDim(builder_, columns, 1),
          xla::ShapeUtil::MakeShape(xla::S32, {2, axes})};
}

xla::XlaOp DynamicShapes::MakeDynamic(int output_index,
                                      xla::XlaOp output) const {
  const Axes& axes = shapes_.output_axes(output_index);
  for (size_t dim = 0; any_ && dim < axes.size(); ++dim) {
    if (axes[dim].id == Axis::kFixed || !sizes_[axes[dim].id].dynamic) continue;
    output = xla::SetDimensionSize(output, sizes_[axes[dim].id].least, dim);
  }
  return output;
}

}  // namespace seqops
