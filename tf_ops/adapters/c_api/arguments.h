// Reads the arguments that interface.h describes.

#ifndef TF_OPS_ADAPTERS_C_API_ARGUMENTS_H_
#define TF_OPS_ADAPTERS_C_API_ARGUMENTS_H_

#include <algorithm>
#include <optional>

#include "tf_ops/adapters/c_api/interface.h"
#include "tf_ops/core/op.h"

namespace seqops {

inline Status SetArgument(const SeqOpsArray& given, Call& call) {
  const std::optional<DType> dtype = DTypeNamed(given.dtype);
  if (!dtype) {
    return Status::Invalid(given.name, " is ", given.dtype,
                           ", which no op of tf-seqops takes.");
  }
  if (Call::Find(call.op->attrs, given.name)) {
    const auto set = [&](auto type) {
      return call.SetAttr(given.name,
                          *static_cast<decltype(type)*>(given.data));
    };
    if (given.rank == 0 && given.data != nullptr) {
      if (dtype == DType::kInt64) return set(int64_t{});
      if (dtype == DType::kBool) return set(bool{});
      if (dtype == DType::kFloat32) return set(float{});
    }
    return Status::Invalid(given.name, " must be one int64, bool or float32.");
  }
  const Shape shape(given.shape,
                    given.shape + std::max<int64_t>(given.rank, 0));
  if (std::any_of(shape.begin(), shape.end(),
                  [](int64_t size) { return size < kUnknown; })) {
    return Status::Invalid(given.name, " has a negative size.");
  }
  // It replaces a constant of the same name.
  if (const auto index = Call::Find(call.op->inputs, given.name)) {
    call.inputs[*index].present = false;
  }
  return call.SetInput(given.name,
                       {true, given.rank >= 0, shape, *dtype, given.data});
}

inline Status SetArguments(const SeqOpsCall& given, Call& call) {
  if (given.constants) {
    SEQOPS_RETURN_IF_ERROR(SetArguments(*given.constants, call));
  }
  for (int64_t i = 0; i < given.count; ++i) {
    SEQOPS_RETURN_IF_ERROR(SetArgument(given.arguments[i], call));
  }
  return {};
}

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_C_API_ARGUMENTS_H_
