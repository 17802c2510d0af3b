// An op's schema in the words of TensorFlow's op definitions. This needs no
// TensorFlow, so the full and the stable library define the same ops.
//
// TensorFlow has no optional inputs, so each is declared as a list that holds
// one tensor or none.

#ifndef TF_OPS_ADAPTERS_TENSORFLOW_SPECS_H_
#define TF_OPS_ADAPTERS_TENSORFLOW_SPECS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tf_ops/core/op.h"

namespace seqops {

struct Specs {
  std::vector<std::string> inputs, outputs, attrs;
};

Specs SpecsOf(const Op& op);

// Refuses an optional input that was given several tensors.
Status CheckListSize(const Input& input, int64_t size);

// An output named updated_X has the shape and type of the input X, and may have
// its memory. Returns the index of X among the inputs that are present.
std::optional<int> InputUpdatedBy(const Call& call, int output);

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_TENSORFLOW_SPECS_H_
