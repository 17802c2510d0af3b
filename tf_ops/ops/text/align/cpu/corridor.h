// Aligns a long row in linear time, by looking only at the paths that pass near
// its anchors.

#ifndef TF_OPS_OPS_TEXT_ALIGN_CPU_CORRIDOR_H_
#define TF_OPS_OPS_TEXT_ALIGN_CPU_CORRIDOR_H_

#include <cstdint>

#include "tf_ops/ops/text/align/cpu/viterbi.h"

namespace seqops::text::align {

// Does Viterbi::Align within `slack` letters of the anchors. A small row is
// aligned exactly, and the slack grows if it leaves no path.
double AlignNearAnchors(Viterbi& viterbi, const Vocabulary& vocabulary,
                        int64_t slack);

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_CPU_CORRIDOR_H_
