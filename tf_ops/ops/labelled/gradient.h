// What the ops of the losses' gradients share.

#ifndef TF_OPS_OPS_LABELLED_GRADIENT_H_
#define TF_OPS_OPS_LABELLED_GRADIENT_H_

#include "tf_ops/core/op.h"

namespace seqops {

// The caller's word that the classes are those which the forward op checked and
// saved. A GPU then does not check them again, since waiting for that would
// leave it idle in the middle of each training step. It marks a bad row
// instead.
inline constexpr Attr<bool> kAlreadyChecked = {"already_checked", false};

}  // namespace seqops

#endif  // TF_OPS_OPS_LABELLED_GRADIENT_H_
