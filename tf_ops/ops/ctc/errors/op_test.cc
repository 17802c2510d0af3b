#include "tf_ops/ops/ctc/errors/op.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/common/test_batch.h"
#include "tf_ops/ops/edit_distance/test_reference.h"

namespace seqops::ctc::errors {
namespace {

SEQOPS_TEST_ON(ErrorsTest, SEQOPS_SIMD, "gpu_misaligned");

void Check(const Batch& batch, int64_t separator) {
  Values distances, units;
  for (int64_t row = 0; row < batch.sizes.batch; ++row) {
    Values tokens;
    int64_t previous = 0;
    for (const Values& frame : batch.LogProbs(row)) {
      const int64_t best =
          std::max_element(frame.begin(), frame.end()) - frame.begin();
      if (best != previous && best != 0) tokens.push_back(best);
      previous = best;
    }
    const auto label = edit_distance::Units(batch.Label(row), separator);
    distances.push_back(edit_distance::PlainDistance(
        edit_distance::Units(tokens, separator), label));
    units.push_back(label.size());
  }
  const Result result =
      RunOp(Definition(), batch.WithLabels({{kSeparator, separator}}));
  ASSERT_EQ(result.error, "");
  EXPECT_EQ(result[kDistances].values(), distances);
  EXPECT_EQ(result[kReferenceUnits].values(), units);
}

// bfloat16 logits often tie, and then the lowest class wins.
TEST_P(ErrorsTest, EveryRemainderOfClasses) {
  for (const DType dtype : kFloatTypes.members()) {
    // The emulator is slow, and greedy decoding's own test has the remainders.
    for (int64_t classes = 2; classes <= 50;
         classes += testing::OnGpu() ? 13 : 1) {
      Check(Batch({4, 90, classes, 70}, dtype, classes % 2, 4),
            classes % 3 ? -1 : 1);
    }
    Check(Batch({9, 200, 700, 30}, dtype, true, 4), -1);
  }
}

TEST_P(ErrorsTest, FramesWithNoSoftmax) {
  // The rows have a frame of -inf, NaN after such a frame, and +inf.
  const Tensor logits(kFloat, {3, 2, 2},
                      {0, 1, -INFINITY, -INFINITY, -INFINITY, -INFINITY, 0, NAN,
                       0, 1, INFINITY, 0});
  const Result result =
      RunOp(Definition(), {{kTimeMajor, false},
                           {kLogits, logits},
                           {kLabels, {kInt, {3, 1}, {1, 1, 1}}}});
  EXPECT_EQ(result[kDistances].values(), (Values{1, -1, -1}));
  EXPECT_EQ(result[kReferenceUnits].values(), (Values{1, 1, 1}));
}

// The classes spell letters, spaces, nothing, and parts of characters.
Arguments WithSpellings(Arguments arguments) {
  const std::string_view classes[] = {
      "",     "a",    " ",        " b ",          "",
      "\xc3", "\xa9", "\xe2\x82", "\xf0\x9f\x98", "\xed"};
  Values bytes, limits;
  for (const std::string_view spelling : classes) {
    for (const uint8_t byte : spelling) bytes.push_back(byte);
    limits.push_back(bytes.size());
  }
  arguments.insert(arguments.end(),
                   {{kSpellings, {kInt, {int64_t(bytes.size())}, bytes}},
                    {kSpellingLimits, {kInt, {10}, limits}},
                    {kLongestSpelling, 3}});
  return arguments;
}

TEST_P(ErrorsTest, CountsTheCharactersOfTidyText) {
  // With ? for U+FFFD, these spell "b b", "\u00e9?", "? ?a" and nothing.
  const Values labels = {2, 3, 4, 3, 2, 5, 4, 6, 6, 0,
                         7, 2, 6, 1, 0, 2, 4, 2, 0, 0};
  Values logits(4 * 10);
  for (int row = 0; row < 4; ++row) logits[row * 10 + 1] = 1;  // "a"
  const Result result = RunOp(
      Definition(), WithSpellings({{kLogits, {kFloat, {1, 4, 10}, logits}},
                                   {kLabels, {kInt, {4, 5}, labels}}}));
  EXPECT_EQ(result[kReferenceUnits].values(), (Values{3, 2, 4, 0}));
  EXPECT_EQ(result[kDistances].values(), (Values{3, 2, 3, 1}));
}

SEQOPS_TEST_ON(ErrorsGpuTest, "gpu");

TEST_P(ErrorsGpuTest, SpellsLongRowsAsTheCpuDoes) {
  const Batch batch({5, 400, 10, 300}, kFloat, true, 4);
  for (const int64_t separator : {-1, int{' '}}) {
    const Arguments arguments =
        WithSpellings(batch.WithLabels({{kSeparator, separator}}));
    const Result gpu = RunOp(Definition(), arguments);
    const Result cpu =
        testing::RunKernel(*FindCpuKernel(Definition().name), arguments);
    for (const Output& output : {kDistances, kReferenceUnits}) {
      EXPECT_EQ(gpu[output].values(), cpu[output].values());
    }
  }
}

}  // namespace
}  // namespace seqops::ctc::errors
