// A decoder's whole call: it searches each row, spells its best texts, and
// aligns them to time their words. One thread does all that for a row, while
// the row's logits are in its cache.
//
// It has the inputs, attributes and outputs of ../search, and then the outputs
// of ../spell, with top_paths texts for each row.

#ifndef TF_OPS_OPS_TEXT_READ_OP_H_
#define TF_OPS_OPS_TEXT_READ_OP_H_

#include <cstdint>

#include "tf_ops/ops/text/search/op.h"
#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::read {

// [B, top_paths] The language model's terms of each score. It is 0 where there
// is no text.
inline constexpr Output kModelScores = {"model_scores", DType::kFloat32};

const Op& Definition();

struct Problem : search::Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  // Even no rows have offsets.
  bool empty() const { return false; }

  Texts pieces;
  View<const int32_t> punctuation;
  bool finds_words;
  float* model_scores;
};

}  // namespace seqops::text::read

#endif  // TF_OPS_OPS_TEXT_READ_OP_H_
