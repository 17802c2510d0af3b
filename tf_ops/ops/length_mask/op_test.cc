#include <vector>

#include "tf_ops/ops/length_mask/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::length_mask {
namespace {

using testing::Result;
using testing::RunOp;
using Values = std::vector<double>;

SEQOPS_TEST_ON(LengthMaskTest, "baseline", "gpu_misaligned");

// Past 8,192 steps, a whole block takes a row.
TEST_P(LengthMaskTest, KeepsWhatBothAllow) {
  for (const int64_t time : {0, 1, 33, 8200}) {
    const Values lengths = {0, 1.0 * (time / 2), 1.0 * time};
    Values mask, expected;
    for (int64_t i = 0; i < 3 * time; ++i) {
      mask.push_back(i % 7 != 3);
      expected.push_back(mask[i] && i % time < lengths[i / time]);
    }
    const Result out =
        RunOp(Definition(), {{kMask, {DType::kBool, {3, time}, mask}},
                             {kLengths, {DType::kInt32, {3, 1}, lengths}}});
    EXPECT_EQ(out[kKept].values(), expected);
  }
}

TEST_P(LengthMaskTest, RefusesALengthPastTheEnd) {
  const Result out =
      RunOp(Definition(), {{kMask, {DType::kBool, {2, 1}, {1, 1}}},
                           {kLengths, {DType::kInt64, {2}, {1, 2}}}});
  EXPECT_EQ(out.error,
            "lengths: row 1 is 2, but must be from 0 to 1, the number of steps "
            "in inputs.");
}

}  // namespace
}  // namespace seqops::length_mask
