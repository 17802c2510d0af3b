// Forced alignment: finds the likeliest path that spells a given label.

#ifndef TF_OPS_OPS_CTC_ALIGN_OP_H_
#define TF_OPS_OPS_CTC_ALIGN_OP_H_

#include <cstdint>

#include "tf_ops/ops/ctc/common/inputs.h"

namespace seqops::ctc::align {

// [B, T]. The class of each frame, or -1 if the frame is unused.
inline constexpr Output kPath = {"path", DType::kInt32};
// [B]. The path's log-probability.
inline constexpr Output kLogProbs = {"log_probs", DType::kFloat32};
// [B, L]. Label j has frames [starts[j], ends[j]). Both are padded with -1.
inline constexpr Output kStarts = {"starts", DType::kInt32};
inline constexpr Output kEnds = {"ends", DType::kInt32};

// A label with this value stands for any frames, or none: see kWildcardCost. It
// gets all frames between its neighbours, and is their class in the path. Of
// several in a row, the first gets them.
inline constexpr Attr<int64_t> kWildcardIndex = {"wildcard_index", kNoWildcard};

// [B, L]. Whether a wildcard comes before label j, or for j at the label's
// length, after the last.
inline constexpr Input kWildcards = {"wildcards", DType::kBool};

const Op& Definition();
// The op that stored graphs of versions 0.2 and 0.3 hold. It takes kWildcards
// in place of kWildcardIndex, and a wildcard's frames are blanks in its path.
const Op& DefinitionWithWildcards();

struct Problem : LabelProblem {
  static Problem Read(const Call& call);

  int32_t* path;
  float* log_probs;
  int32_t* starts;
  int32_t* ends;
  bool has_wildcards;
  const uint8_t* wildcards;
};

}  // namespace seqops::ctc::align

#endif  // TF_OPS_OPS_CTC_ALIGN_OP_H_
