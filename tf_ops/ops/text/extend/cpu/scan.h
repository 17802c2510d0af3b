// Finds the few classes of a frame that are worth a look.

#ifndef TF_OPS_OPS_TEXT_EXTEND_CPU_SCAN_H_
#define TF_OPS_OPS_TEXT_EXTEND_CPU_SCAN_H_

#include <cstdint>

#include "tf_ops/core/view.h"

namespace seqops::text::extend {

// Returns the index of the first largest value, or 0 if any is NaN or +inf.
int32_t FindLargest(View<const float> values);

// Returns the first index from `first` on whose value is at least `least`, or
// else the size.
int32_t FindAtLeast(View<const float> values, int32_t first, double least);

}  // namespace seqops::text::extend

#endif  // TF_OPS_OPS_TEXT_EXTEND_CPU_SCAN_H_
