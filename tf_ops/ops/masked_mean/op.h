// The weighted mean of the steps along one axis, and its gradient.
//
//   inputs [[1, 2], [3, 4], [NaN, NaN]], mask [1, 3, 0]  ->  [2.5, 3.5]
//
// A step of weight 0 is padding, and with no other steps the mean is 0.

#ifndef TF_OPS_OPS_MASKED_MEAN_OP_H_
#define TF_OPS_OPS_MASKED_MEAN_OP_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "tf_ops/core/array.h"
#include "tf_ops/core/op.h"

namespace seqops::masked_mean {

inline constexpr Type kValueType = {"T", kFloatTypes};

inline constexpr Input kInputs = {"inputs", kValueType};
// A boolean or integer mask keeps each step whose entry is not 0, and a float
// mask holds weights. The gradient op needs a mask, which tells it the number
// of steps. So the inputs need not stay in memory for it.
inline constexpr Input kMask =
    Input{"mask", {"Tmask", kAllTypes}}.PaddedWith(0);
// [batch], in place of a mask.
inline constexpr Input kLengths =
    Input{"lengths", {"Tlengths", kIntTypes}}.Optional().PaddedWith(0);
inline constexpr Output kMean = {"mean", kValueType};

inline constexpr Input kGradMean = {"grad_mean", kValueType};
inline constexpr Output kGradInputs = {"grad_inputs", kValueType};

// The axis of the steps. A negative one counts from the end.
inline constexpr Attr<int64_t> kAxis = {"axis", 1};
inline constexpr Attr<bool> kKeepdims = {"keepdims", false};

// The two ops move the same data in opposite directions, so they share their
// Problem and their kernels' code.
const Op& Definition();
const Op& GradDefinition();

// Whatever their rank, the inputs are seen as [batch, outer, steps, groups,
// features], and the means as [batch, outer, groups, features]. A slice is one
// [steps, features] part, in which each step has one weight.
//
// The usual mask is [batch, steps]. Then there is one group, and all axes after
// the steps are features. A mask for each slice is [batch, outer, steps,
// groups], and then only the last axis is features.
struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;

  bool empty() const {
    return std::min({batch, outer, groups, features, forward ? 1 : steps}) == 0;
  }
  // Weights in each row of the mask.
  int64_t mask_row_size() const {
    return mask_for_each_slice ? outer * steps * groups : steps;
  }
  SEQOPS_HOST_DEVICE int64_t slices() const { return batch * outer * groups; }
  SEQOPS_HOST_DEVICE int64_t step_stride() const { return groups * features; }
  // The offset of a slice's first step, in units of `features`.
  SEQOPS_HOST_DEVICE int64_t FirstStep(int64_t slice) const {
    return slice / groups * steps * groups + slice % groups;
  }
  SEQOPS_HOST_DEVICE int64_t RowOf(int64_t slice) const {
    return slice / (outer * groups);
  }
  SEQOPS_HOST_DEVICE int64_t LengthOf(int64_t slice) const {
    return lengths.At(RowOf(slice), step_extent.in_use());
  }
  // The offset of a slice's first weight. The others follow `groups` apart.
  SEQOPS_HOST_DEVICE int64_t FirstWeight(int64_t slice) const {
    return mask_for_each_slice ? FirstStep(slice) : RowOf(slice) * steps;
  }

  int64_t batch, outer, steps, groups, features;
  DType dtype;
  // If true, `from` is the inputs and `to` the means. Otherwise `from` is the
  // means' gradient and `to` the inputs'.
  bool forward;
  const void* from;
  void* to;

  bool has_mask;
  bool mask_for_each_slice;
  DType mask_dtype;
  const void* mask;
  Ints lengths;  // [batch]. Only without a mask.
  // The steps in use, which limit the lengths and are their default.
  Extent step_extent;
};

// Calls `function` with a value of the C++ type for `dtype`.
template <typename Function>
auto VisitMaskType(DType dtype, Function function) {
  switch (dtype) {
    case DType::kBool:
      return function(uint8_t{});
    case DType::kInt32:
    case DType::kInt64:
      return VisitIntType(dtype, function);
    case DType::kFloat64:
      return function(double{});
    default:
      return VisitFloatType(dtype, function);
  }
}

template <typename T>
SEQOPS_HOST_DEVICE double ToWeight(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return ToFloat(value);
  }
}

constexpr bool IsValidWeight(double weight) {
  return weight >= 0 && weight < INFINITY;
}

// A kernel adds this many terms in float32, then carries on in float64.
inline constexpr int kFloatTerms = 8;

// Weights are scaled to at most this, so that a sum of kFloatTerms weighted
// steps cannot overflow.
inline constexpr float kLargestWeight = 1.0f / kFloatTerms;

// Scales weights so that the largest is at most kLargestWeight. The factor is a
// power of two, so it changes no digit.
class WeightScale {
 public:
  SEQOPS_HOST_DEVICE explicit WeightScale(double largest) {
    int exponent;
    frexp(largest, &exponent);
    first_ = ldexp(double{kLargestWeight}, -exponent / 2);
    second_ = ldexp(1.0, exponent / 2 - exponent);
  }

  // It multiplies twice, since the whole factor can leave the range of a
  // double.
  SEQOPS_HOST_DEVICE float operator()(double weight) const {
    return weight * first_ * second_;
  }

 private:
  double first_, second_;
};

}  // namespace seqops::masked_mean

#endif  // TF_OPS_OPS_MASKED_MEAN_OP_H_
