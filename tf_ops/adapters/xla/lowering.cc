#include "tf_ops/adapters/xla/lowering.h"

#include <functional>
#include <iomanip>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/core/platform/cpu_info.h"
#include "tf_ops/adapters/tensorflow/node.h"
#include "tf_ops/adapters/tensorflow/registration.h"
#include "tf_ops/adapters/tensorflow/specs.h"
#include "tf_ops/adapters/xla/custom_call.h"
#include "tf_ops/adapters/xla/dynamic_shapes.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/shape_inference.h"
#include "xla/shape_util.h"

namespace seqops {
namespace {

namespace tf = ::tensorflow;

xla::Shape RowMajor(xla::PrimitiveType type, absl::Span<const int64_t> dims) {
  return xla::ShapeUtil::MakeShapeWithDescendingLayout(type, dims);
}

// A float is written as hexadecimal bits, since MLIR has no other way to write
// infinity or NaN.
std::string ToMlir(const AttrValue& value) {
  if (std::holds_alternative<bool>(value)) return ToString(value);
  if (std::holds_alternative<int64_t>(value)) return ToString(value) + " : i64";
  return Concat("0x", std::hex, BitCast<uint32_t>(std::get<float>(value)),
                " : f32");
}

// The attributes of the custom call, as an MLIR dictionary.
std::string Attributes(const Call& call, bool dynamic, int threads) {
  const Op& op = *call.op;
  std::vector<std::string> names, attrs;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (call.inputs[i].present) names.push_back(op.inputs[i].name);
  }
  if (dynamic) names.push_back(kDynamicSizes);
  for (size_t i = 0; i < op.attrs.size(); ++i) {
    attrs.push_back(Concat(op.attrs[i].name, " = ", ToMlir(call.attrs[i])));
  }
  return Concat("{op = ", std::quoted(op.name),
                ", operands = ", std::quoted(absl::StrJoin(names, " ")),
                ", attrs = {", absl::StrJoin(attrs, ", "),
                "}, threads = ", threads, " : i64}");
}

// What differs between the CPU and a GPU.
struct Target {
  const char* name;
  bool on_host;
  Status handler;
  std::function<int64_t(const Call&, int threads)> workspace_bytes;
};

class Lowering : public tf::XlaOpKernel {
 public:
  Lowering(const Op& op, Target target, tf::OpKernelConstruction* context)
      : XlaOpKernel(context), target_(std::move(target)), node_(op) {
    OP_REQUIRES_OK(context, ReadNode(*context, node_));
  }

  void Compile(tf::XlaOpKernelContext* context) override {
    OP_REQUIRES_OK(context, ToAbsl(target_.handler));
    OP_REQUIRES_OK(context, Lower(context));
  }

 private:
  absl::Status Lower(tf::XlaOpKernelContext* context) const {
    Operands operands;
    int index = 0;
    for (const Array& input : node_.inputs) {
      std::optional<Operand>& operand = operands.emplace_back();
      if (!input.present) continue;
      const auto shape = context->InputXlaShape(index);
      TF_RETURN_IF_ERROR(shape.status());
      operand = {context->Input(index++), *shape};
    }
    // Shapes are inferred twice. The first time, with dynamic sizes unknown,
    // tells each input's axes. The second time has the padded sizes.
    const Call given = WithShapes(node_, operands);
    ShapeInference axes(given);
    TF_RETURN_IF_ERROR(ToAbsl(axes.Run()));
    const DynamicShapes dynamic(context->builder(), axes, operands);
    TF_RETURN_IF_ERROR(ToAbsl(dynamic.MakeStatic(*node_.op, operands)));
    Call call = WithShapes(node_, operands);
    ShapeInference shapes(call);
    TF_RETURN_IF_ERROR(ToAbsl(shapes.Run()));
    call.outputs = shapes.outputs();

    std::vector<xla::Shape> results;
    for (const Array& output : call.outputs) {
      if (!output.has_all_sizes()) {
        return ToAbsl(Status::Invalid(call.op->name,
                                      " cannot run under XLA, since the sizes "
                                      "of its results depend on values."));
      }
      results.push_back(
          RowMajor(context->output_xla_type(results.size()), output.shape));
    }
    const int threads = tf::port::MaxParallelism();
    results.push_back(
        RowMajor(xla::U8, {target_.workspace_bytes(call, threads)}));
    for (const xla::Shape& result : results) {
      if (!target_.on_host) break;
      TF_RETURN_IF_ERROR(
          ToAbsl(CheckHostMemory(call, xla::ShapeUtil::ByteSizeOf(result))));
    }

    if (dynamic.any()) operands.push_back(dynamic.Sizes());
    const xla::XlaOp tuple = Emit(context->builder(), operands, results,
                                  Attributes(call, dynamic.any(), threads));
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      context->SetOutput(
          i, dynamic.MakeDynamic(i, xla::GetTupleElement(tuple, i)));
    }
    return absl::OkStatus();
  }

  xla::XlaOp Emit(xla::XlaBuilder* builder, const Operands& operands,
                  const std::vector<xla::Shape>& results,
                  const std::string& attributes) const {
    std::vector<xla::XlaOp> values;
    std::vector<xla::Shape> layouts;
    for (const auto& operand : operands) {
      if (!operand) continue;
      values.push_back(operand->value);
      layouts.push_back(
          RowMajor(operand->shape.element_type(), operand->shape.dimensions()));
    }
    std::vector<std::pair<xla::ShapeIndex, std::pair<int64_t, xla::ShapeIndex>>>
        aliases;
    for (size_t i = 0; i < node_.op->outputs.size(); ++i) {
      if (const std::optional<int> input = InputUpdatedBy(node_, i))
        aliases.push_back({{static_cast<int64_t>(i)}, {*input, {}}});
    }
    return xla::CustomCallWithLayout(
        builder, target_.name, values, xla::ShapeUtil::MakeTupleShape(results),
        layouts, attributes,
        /*has_side_effect=*/false, aliases,
        /*literal=*/nullptr, xla::SCHEDULE_NONE, xla::API_VERSION_TYPED_FFI);
  }

  const Target target_;
  // What every call of this node has in common.
  Call node_;
};

// This avoids REGISTER_XLA_OP, which has no effect once any op has run.
void Register(const Op& op, const char* device, const Target& target) {
  RegisterFactory(op, device, [&op, target](auto* context) {
    return new Lowering(op, target, context);
  });
}

}  // namespace

void RegisterLowering(const CpuKernel& kernel, const char* device,
                      const Status& handler) {
  Register(*kernel.op, device,
           {kCpuTarget, /*on_host=*/true, handler, kernel.workspace_bytes});
}

void RegisterLowering(const GpuKernel& kernel, const char* device,
                      const Status& handler) {
  const auto bytes = [kernel](const Call& call, int /*threads*/) {
    return kernel.workspace_bytes(call);
  };
  Register(*kernel.op, device, {kGpuTarget, /*on_host=*/false, handler, bytes});
}

}  // namespace seqops
