// An op's schema, in terms that belong to no framework. An op declares each of
// its inputs, outputs and attributes once, as a constant:
//
//   inline constexpr Type kFloat = {"T", kFloatTypes};
//   inline constexpr Input kValues = {"values", kFloat};
//   inline constexpr Output kResult = {"result", kFloat};
//   inline constexpr Attr<float> kFactor = {"factor", 1};
//
// and its code reads a call through the same constants, as in call[kFactor].
// The adapters derive the frameworks' definitions from the schema. Saved models
// hold those definitions, so a released schema may only gain attributes and
// optional inputs whose defaults keep its results.

#ifndef TF_OPS_CORE_OP_H_
#define TF_OPS_CORE_OP_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tf_ops/core/array.h"
#include "tf_ops/core/check.h"
#include "tf_ops/core/dtype.h"
#include "tf_ops/core/status.h"

namespace seqops {

// The element type of an input or an output: either fixed, or a variable. All
// arrays of a call that name the same variable have the same type.
struct Type {
  constexpr Type(DType fixed) : variable(nullptr), allowed{fixed} {}
  constexpr Type(const char* variable, DTypes allowed)
      : variable(variable), allowed(allowed) {}

  const char* variable;
  DTypes allowed;
};

struct Input {
  // An optional input's type must be a variable that no other array names.
  constexpr Input Optional() const { return {name, type, true, padding}; }
  // XLA pads an array whose size depends on data, by default with garbage. If
  // the kernel would refuse garbage, name a value that has no effect.
  constexpr Input PaddedWith(int value) const {
    return {name, type, optional, value};
  }

  const char* name;
  Type type;
  bool optional = false;
  std::optional<int> padding = std::nullopt;
};

struct Output {
  const char* name;
  Type type;
};

using AttrValue = std::variant<int64_t, bool, float>;

// "int", "bool" or "float", as TensorFlow and Python call them.
const char* KindOf(const AttrValue& value);
// As in "-1", "true" or "0.5". A float keeps all of its digits.
std::string ToString(const AttrValue& value);

// A setting that is fixed while a graph is traced.
template <typename T>
struct Attr {
  const char* name;
  T default_value;
};

struct AnyAttr {
  template <typename T>
  AnyAttr(const Attr<T>& attr)
      : name(attr.name), default_value(attr.default_value) {}

  const char* name;
  AttrValue default_value;
};

struct Call;
class ShapeInference;

struct Op {
  const char* name;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<AnyAttr> attrs;
  // Checks the inputs' shapes and gives the outputs'. Shapes may be partly
  // unknown.
  Status (*infer)(const Call& call, ShapeInference& shapes);
};

// The arguments of one run of an op.
struct Call {
  // With every input absent, and every attribute at its default.
  explicit Call(const Op& op);

  // These set an argument, unless the op has no such name or the value is of
  // the wrong kind.
  Status SetInput(std::string_view name, Array array);
  Status SetAttr(std::string_view name, AttrValue value);

  // The op must have declared the argument.
  const Array& operator[](const Input& input) const {
    return inputs[IndexOf(op->inputs, input.name)];
  }
  const Array& operator[](const Output& output) const {
    return outputs[IndexOf(op->outputs, output.name)];
  }
  template <typename T>
  T operator[](const Attr<T>& attr) const {
    return std::get<T>(attrs[IndexOf(op->attrs, attr.name)]);
  }

  // The position of a name among an op's inputs, outputs or attributes.
  template <typename Declaration>
  static std::optional<size_t> Find(const std::vector<Declaration>& declared,
                                    std::string_view name) {
    for (size_t i = 0; i < declared.size() && !name.empty(); ++i) {
      // The first letter spares most names the measuring of their length.
      if (declared[i].name[0] == name[0] && declared[i].name == name) return i;
    }
    return std::nullopt;
  }
  template <typename Declaration>
  static size_t IndexOf(const std::vector<Declaration>& declared,
                        const char* name) {
    // A constant's name nearly always has the address that the op declared, and
    // comparing addresses saves an eager call a few percent.
    for (size_t i = 0; i < declared.size(); ++i) {
      if (declared[i].name == name) return i;
    }
    const std::optional<size_t> index = Find(declared, name);
    SEQOPS_CHECK(index.has_value());
    return *index;
  }

  // How much is in use of an axis whose arrays have `bound` entries.
  Extent ExtentOf(int axis_id, int64_t bound) const {
    return {bound, dynamic_sizes ? dynamic_sizes + axis_id : nullptr};
  }

  // Has the adapter allocate an output with an Axis::FoundByKernel, and fills
  // it.
  Status Deliver(const Output& output, Shape shape, const void* values) const;

  const Op* op;
  // Each of these follows the order in which the op declares them.
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  std::vector<AttrValue> attrs;
  // Null, unless XLA has padded the arrays. Then it holds the size in use of
  // each axis, indexed by the axis's id. That is the least that any input gives
  // it, and a second such list has the greatest.
  const int32_t* dynamic_sizes = nullptr;
  // Sets the data of the output that has this index and shape.
  std::function<Status(int index, Array& output)> allocate;
};

}  // namespace seqops

#endif  // TF_OPS_CORE_OP_H_
