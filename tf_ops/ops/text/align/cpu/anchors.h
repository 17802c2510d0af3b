// Finds where a text agrees with what the frames' best classes spell.

#ifndef TF_OPS_OPS_TEXT_ALIGN_CPU_ANCHORS_H_
#define TF_OPS_OPS_TEXT_ALIGN_CPU_ANCHORS_H_

#include <cstdint>

#include "tf_ops/ops/text/align/cpu/viterbi.h"

namespace seqops::text::align {

// Near this frame, a good path is near this cursor.
struct Anchor {
  int32_t frame, cursor;
};

// Returns anchors whose frames and cursors never fall. They mark the runs of
// letters that both sides have, and that are too long to agree by chance.
HostVector<Anchor> FindAnchors(const TidyText& text,
                               View<const UsedFrame> frames,
                               const Vocabulary& vocabulary);

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_CPU_ANCHORS_H_
