#include <algorithm>
#include <cmath>
#include <vector>

#include "tf_ops/ops/ctc/common/test_batch.h"
#include "tf_ops/ops/ctc/confidences/op.h"

namespace seqops::ctc::confidences {
namespace {

SEQOPS_TEST_ON(ConfidencesTest, SEQOPS_SIMD, "gpu_misaligned");

// Label j has up to three frames from 4j. Some are unused, some have no class,
// and the last label of each row is padding.
TEST_P(ConfidencesTest, AgainstAPlainLoop) {
  constexpr int64_t kRows = 3, kTime = 19, kWidth = 6;
  for (const DType dtype : kFloatTypes.members()) {
    for (const int64_t classes : {2, 7, 33, 600}) {
      const Batch batch({kRows, kTime, classes, 0}, dtype, classes % 2, 9);
      Values path, starts, ends, expected;
      for (int64_t i = 0; i < kRows * kTime; ++i) {
        path.push_back(i * 37 % (classes + 2) - 1);
      }
      for (int64_t i = 0; i < kRows * kWidth; ++i) {
        const int64_t row = i / kWidth, j = i % kWidth;
        starts.push_back(j + 1 < kWidth ? 4 * j : -1);
        ends.push_back(j + 1 < kWidth ? 4 * j + (row + j) % 4 : -1);
        double& highest = expected.emplace_back(0);
        for (int64_t t = starts[i]; t < ends[i]; ++t) {
          const int64_t c = path[row * kTime + t];
          if (c < 0 || c >= classes || !batch.Used(row, t)) continue;
          const double* frame = &batch.values[batch.Offset(row, t)];
          highest = std::max(highest, std::exp(LogSoftmax(frame, classes)[c]));
        }
      }
      const Result out = RunOp(
          Definition(),
          batch.WithFrames({{kPath, {kInt, {kRows, kTime}, path}},
                            {kStarts, {kInt, {kRows, kWidth}, starts}},
                            {kEnds, {DType::kInt64, {kRows, kWidth}, ends}}}));
      EXPECT_TRUE(AllClose(out[kConfidences].values(), expected, 2e-6, 0));
    }
  }
}

TEST_P(ConfidencesTest, AFrameWithNoSoftmaxGivesNan) {
  const Result out =
      RunOp(Definition(),
            {{kLogits,
              {kFloat, {4, 1, 2}, {0, NAN, 0, 0, -INFINITY, -INFINITY, 0, 0}}},
             {kPath, {kInt, {1, 4}, {0, 0, 0, 0}}},
             {kStarts, {kInt, {1, 3}, {0, 2, 3}}},
             {kEnds, {kInt, {1, 3}, {2, 3, 9}}}});
  EXPECT_TRUE(AllClose(out[kConfidences].values(), {NAN, NAN, 0.5}, 2e-7, 0));
}

}  // namespace
}  // namespace seqops::ctc::confidences
