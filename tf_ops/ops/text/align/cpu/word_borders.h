// The classes that can part a wildcard from the words beside it.

#ifndef TF_OPS_OPS_TEXT_ALIGN_CPU_WORD_BORDERS_H_
#define TF_OPS_OPS_TEXT_ALIGN_CPU_WORD_BORDERS_H_

#include <cstdint>

#include "tf_ops/ops/text/common/folding.h"

namespace seqops::text::align {

// The sets that AnyOf names, in ../../common/cpu/spellings.h.
struct WordBorders {
  WordBorders(const Vocabulary& vocabulary, View<const Character> folding);

  HostVector<int32_t> word_starts, word_ends, marks;
};

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_CPU_WORD_BORDERS_H_
