// Checks the types and shapes of a call, and finds its outputs' types and
// shapes.

#ifndef TF_OPS_CORE_SHAPE_INFERENCE_H_
#define TF_OPS_CORE_SHAPE_INFERENCE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "tf_ops/core/array.h"
#include "tf_ops/core/op.h"
#include "tf_ops/core/status.h"

namespace seqops {

// A dimension that several arrays share, or one of a fixed size.
struct Axis {
  static constexpr int kFixed = -1;
  static constexpr Axis Fixed(int64_t size) { return {kFixed, nullptr, size}; }

  // For an output whose size only the kernel finds. It has to use
  // Call::Deliver, and cannot run under XLA.
  static constexpr Axis FoundByKernel() { return Fixed(kUnknown); }

  // XLA pads an axis whose size depends on data. This makes an axis for which
  // that is an error, because the kernel could not ignore the padding.
  static constexpr Axis NeverPadded(int id, const char* name) {
    return {id, name, kUnknown, false};
  }

  // Small, and unique within an op.
  int id;
  const char* name;
  int64_t fixed_size = kUnknown;
  bool may_be_padded = true;
};

using Axes = std::vector<Axis>;

inline constexpr Axis kBatchAxis = {0, "batch"};

// An op's `infer` function describes its arrays by their axes:
//
//   shapes.Expect(kLogits, {kTimeAxis, kBatchAxis, kClassAxis});
//   shapes.ExpectLengths(kLogitLength);
//   shapes.Produce(kLoss, {kBatchAxis});
//
// The first input that has an axis gives its size, and the others must agree.
// Types need no code: they are checked against the op's schema.
class ShapeInference {
 public:
  explicit ShapeInference(const Call& call);

  // For an adapter: applies the rules that hold for all ops, and the op's own.
  Status Run();
  // After Run: checks the call's dynamic_sizes, if it has any. They must be in
  // the host's memory.
  Status CheckDynamicSizes() const;

  // Checks that an input, if present, has these axes.
  Status Expect(const Input& input, const Axes& axes);
  // Checks that an input, if present, is [batch] or [batch, 1].
  Status ExpectLengths(const Input& input);

  void Produce(const Output& output, const Axes& axes);
  void ProduceUnknownRank(const Output& output);

  // The axis's size as far as the inputs so far tell, or kUnknown.
  int64_t size(const Axis& axis) const;

  // One more than the highest id of any axis whose size is known.
  int64_t axis_count() const { return bindings_.size(); }

  // These results of Run follow the order in which the op declares its arrays.
  // The outputs have shapes and types, but no data.
  const std::vector<Array>& outputs() const { return outputs_; }
  std::vector<Array> TakeOutputs() { return std::move(outputs_); }
  const Axes& input_axes(int index) const { return input_axes_[index]; }
  const Axes& output_axes(int index) const { return output_axes_[index]; }

 private:
  // An axis's size, and the input that gave it.
  struct Binding {
    int64_t size = kUnknown;
    size_t input = 0;
  };

  const Call& call_;
  std::vector<Binding> bindings_;  // By the axes' ids.
  std::vector<Axes> input_axes_;
  std::vector<Axes> output_axes_;
  std::vector<Array> outputs_;
};

}  // namespace seqops

#endif  // TF_OPS_CORE_SHAPE_INFERENCE_H_
