// Gives each label of an alignment the highest probability that the path's
// class has within the label's frames. No other frame is read.

#ifndef TF_OPS_OPS_CTC_CONFIDENCES_OP_H_
#define TF_OPS_OPS_CTC_CONFIDENCES_OP_H_

#include <cstdint>

#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/ops/itemwise/team.h"

namespace seqops::ctc::confidences {

// [B, T], [B, L] and [B, L], as ../align/op.h describes them. A frame counts
// for nothing if it is unused, or if the path has no class there.
inline constexpr Input kPath = {"path", {"Tpath", kIntTypes}};
inline constexpr Input kStarts =
    Input{"starts", {"Tstarts", kIntTypes}}.PaddedWith(-1);
inline constexpr Input kEnds = {"ends", {"Tends", kIntTypes}};

// [B, L]. It is 0 for a label without frames, and NaN if one has no softmax.
inline constexpr Output kConfidences = {"confidences", DType::kFloat32};

const Op& Definition();

struct Problem : FrameProblem {
  static Problem Read(const Call& call);
  int64_t labels() const { return logits.batch * width; }

  // Returns the confidence of a label, which is numbered through the batch.
  // `probability(frame, c)` gives class c's share of a frame's softmax.
  template <typename T, typename Probability>
  SEQOPS_DEVICE float Highest(int64_t label, Probability probability) const {
    const int64_t row = label / width, time = frames.time.in_use();
    const int64_t end = ends[label] < time ? ends[label] : time;
    float highest = 0;
    for (int64_t t = starts[label]; t >= 0 && t < end; ++t) {
      const int64_t c = path[row * logits.time + t];
      if (c < 0 || c >= logits.classes || !frames.Used(row, t)) continue;
      const float p = probability(logits.Frame<T>(row, t), c);
      if (p > highest || p != p) highest = p;
    }
    return highest;
  }

  int64_t width;  // L
  Ints path, starts, ends;
  float* confidences;
};

}  // namespace seqops::ctc::confidences

#endif  // TF_OPS_OPS_CTC_CONFIDENCES_OP_H_
