#include <algorithm>
#include <vector>

#include "tf_ops/ops/ctc/common/test_batch.h"
#include "tf_ops/ops/ctc/used_frames/op.h"

namespace seqops::ctc::used_frames {
namespace {

SEQOPS_TEST_ON(UsedFramesTest, "baseline", "gpu_misaligned");

// Past 8,192 frames, a whole block takes a row.
TEST_P(UsedFramesTest, AgainstAPlainLoop) {
  for (const int64_t time : {0, 1, 5, 70, 8200}) {
    const Batch batch({time > 100 ? 3 : 30, time, 2, 0}, kFloat, time % 2, 9);
    Values used, spanned;
    for (int64_t row = 0; row < batch.sizes.batch; ++row) {
      int64_t first = time, last = -1;
      for (int64_t t = 0; t < time; ++t) {
        used.push_back(batch.Used(row, t));
        if (used.back()) first = std::min(first, t), last = t;
      }
      for (int64_t t = 0; t < time; ++t) {
        spanned.push_back(first <= t && t <= last);
      }
    }
    const Result out =
        RunOp(Definition(), batch.WithFrames({{kRefuseProbabilities, true}}));
    EXPECT_EQ(out[kUsed].values(), used);
    EXPECT_EQ(out[kSpanned].values(), spanned);
  }
}

TEST_P(UsedFramesTest, RefusesProbabilities) {
  const Result out =
      RunOp(Definition(), {{kLogits, {kFloat, {1, 1, 2}, {0.25, 0.75}}},
                           {kRefuseProbabilities, true}});
  EXPECT_EQ(out.error.find("These logits are probabilities"), 0u);
}

}  // namespace
}  // namespace seqops::ctc::used_frames
