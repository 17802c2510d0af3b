// After an op such as tf.boolean_mask, XLA knows only a bound for a dimension,
// and a custom call refuses such operands. So the call gets arrays of the full
// bound, with harmless padding, and its results get their sizes back.

#ifndef TF_OPS_ADAPTERS_XLA_DYNAMIC_SHAPES_H_
#define TF_OPS_ADAPTERS_XLA_DYNAMIC_SHAPES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tf_ops/core/shape_inference.h"
#include "xla/hlo/builder/xla_builder.h"

namespace seqops {

struct Operand {
  xla::XlaOp value;
  xla::Shape shape;
};

// One for each of an op's inputs.
using Operands = std::vector<std::optional<Operand>>;

// Gives the call's inputs the operands' shapes, with kUnknown for each dynamic
// dimension.
Call WithShapes(Call call, const Operands& operands);

class DynamicShapes {
 public:
  // `shapes` must have run on WithShapes of these operands.
  DynamicShapes(xla::XlaBuilder* builder, const ShapeInference& shapes,
                const Operands& operands);

  bool any() const { return any_; }

  // Gives each operand a static shape, with each axis at its bound, and fills
  // the padding if the input is PaddedWith a value.
  Status MakeStatic(const Op& op, Operands& operands) const;
  // The operand dynamic_sizes of custom_call.h.
  Operand Sizes() const;
  // Gives an output the dynamic sizes of its axes.
  xla::XlaOp MakeDynamic(int output_index, xla::XlaOp output) const;

 private:
  // What the inputs say of one axis. It is dynamic only if it is so in all of
  // them.
  struct Size {
    int64_t bound = kUnknown;
    bool dynamic = true;
    xla::XlaOp least, greatest;
  };

  xla::XlaBuilder* const builder_;
  const ShapeInference& shapes_;
  bool any_ = false;
  std::vector<Size> sizes_;  // By id.
};

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_XLA_DYNAMIC_SHAPES_H_
