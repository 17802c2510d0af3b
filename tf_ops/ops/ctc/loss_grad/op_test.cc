// The gradient's values are tested with the loss, which gives it its inputs.

#include "tf_ops/ops/ctc/loss_grad/op.h"

#include <cmath>

#include "tf_ops/ops/ctc/common/test_batch.h"

namespace seqops::ctc::loss_grad {
namespace {

SEQOPS_TEST_ON(GradTest, SEQOPS_SIMD, SEQOPS_GPU);

TEST_P(GradTest, WantsAscendingClassesInRange) {
  for (const Values& classes : {Values{0, 3}, {1, 1}, {2, 1}, {-1, 0}}) {
    const Result result =
        RunOp(Definition(), {{kLogits, {kFloat, {1, 1, 3}, {0, 0, 0}}},
                             {kGradLoss, {kFloat, {1}, {1}}},
                             {kNormalizers, {kFloat, {1, 1, 2}, {0, 1}}},
                             {kClasses, {kInt, {1, 2}, classes}},
                             {kOccupancy, {kFloat, {1, 1, 2}, {0, 1}}}});
    EXPECT_EQ(result.error, Concat("classes: row 0, position 1 is ", classes[1],
                                   ", but they must ascend, below 3."));
    if (testing::OnGpu()) {
      EXPECT_TRUE(AllClose(result[kGradLogits].values(), Values(3, NAN), 0, 0));
    }
  }
}

TEST_P(GradTest, OnlyAGpuTakesTheCallersWord) {
  const Result result =
      RunOp(Definition(), {{kLogits, {kFloat, {1, 1, 3}, {0, 0, 0}}},
                           {kGradLoss, {kFloat, {1}, {1}}},
                           {kNormalizers, {kFloat, {1, 1, 2}, {0, 1}}},
                           {kClasses, {kInt, {1, 2}, {0, 3}}},
                           {kOccupancy, {kFloat, {1, 1, 2}, {0, 1}}},
                           {kAlreadyChecked, true}});
  EXPECT_EQ(result.error.empty(), testing::OnGpu());
  if (testing::OnGpu()) {
    EXPECT_TRUE(AllClose(result[kGradLogits].values(), Values(3, NAN), 0, 0));
  }
}

}  // namespace
}  // namespace seqops::ctc::loss_grad
