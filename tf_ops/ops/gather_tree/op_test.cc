#include "tf_ops/ops/gather_tree/op.h"

#include <random>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::gather_tree {
namespace {

using testing::RunOp;
using testing::Tensor;
using Values = std::vector<double>;

SEQOPS_TEST_ON(GatherTreeTest, SEQOPS_SIMD, SEQOPS_GPU);

void Check(int64_t time, int64_t batch, int64_t width, bool time_major,
           DType id_type, DType parent_type) {
  SCOPED_TRACE(ToString({time, batch, width}));
  std::mt19937 random(time * 31 + width);
  const double base = id_type == DType::kInt64 ? 0x1p40 : -3, end = base + 1;
  // Parents that no beam follows stay out of range.
  Values ids(time * batch * width), parents(ids.size(), -7), lengths;
  Values expected(ids.size(), end);
  for (double& id : ids) id = base + random() % (2 * time + 2);
  for (int64_t row = 0; row < batch; ++row) {
    lengths.push_back(random() % (time + 4) - 1.0);
    const int64_t length = std::min<int64_t>(lengths[row], time);
    const auto at = [&](int64_t t, int64_t w) {
      return (time_major ? t * batch + row : row * time + t) * width + w;
    };
    for (int64_t w = 0; w < width; ++w) {
      for (int64_t t = length - 1, slot = w; t >= 0; --t) {
        expected[at(t, w)] = ids[at(t, slot)];
        double& parent = parents[at(t, slot)];
        if (t > 0 && parent < 0) parent = random() % width;
        slot = parent;
      }
      for (int64_t t = 1; t < length; ++t) {
        if (expected[at(t - 1, w)] == end) expected[at(t, w)] = end;
      }
    }
  }
  const Shape shape =
      time_major ? Shape{time, batch, width} : Shape{batch, time, width};
  const auto result =
      RunOp(Definition(), {{kTimeMajor, time_major},
                           {kStepIds, {id_type, shape, ids}},
                           {kParentIds, {parent_type, shape, parents}},
                           {kLengths, {parent_type, {batch}, lengths}},
                           {kEndToken, {DType::kInt64, {}, {end}}}});
  ASSERT_EQ(result.error, "");
  EXPECT_EQ(result[kBeams].values(), expected);
}

TEST_P(GatherTreeTest, EveryWidthAndMixOfTypes) {
  for (const DType id_type : kIntTypes.members()) {
    for (const DType parent_type : kIntTypes.members()) {
      for (int64_t width = 0; width <= 70; ++width) {
        Check(9, 5, width, width % 2, id_type, parent_type);
      }
      Check(0, 2, 3, true, id_type, parent_type);
      Check(100, 150, 17, true, id_type, parent_type);
      Check(100, 150, 17, false, id_type, parent_type);
    }
  }
}

TEST_P(GatherTreeTest, ManyRowsOrBeams) {
  Check(2, 8200, 17, true, DType::kInt32, DType::kInt32);
  Check(5, 3, 600, true, DType::kInt32, DType::kInt32);
}

// A GPU's block takes 4,096 entries at a time.
TEST_P(GatherTreeTest, LongRows) {
  Check(9000, 3, 1, true, DType::kInt32, DType::kInt64);
  Check(600, 4, 17, false, DType::kInt64, DType::kInt32);
  Check(129, 6, 64, true, DType::kInt32, DType::kInt32);
}

// On a GPU, steps 66 and 2 are the lowest of their tiles.
TEST_P(GatherTreeTest, FindsABadParentAtAnyStep) {
  const Shape shape = {130, 1, 64};
  const Values zeros(130 * 64);
  for (const int step : {100, 66, 65, 2, 1}) {
    Values parents = zeros;
    parents[step * 64] = 64;
    const auto result =
        RunOp(Definition(), {{kStepIds, {DType::kInt32, shape, zeros}},
                             {kParentIds, {DType::kInt32, shape, parents}},
                             {kEndToken, {DType::kInt32, {}, {9}}}});
    if (testing::OnGpu()) {
      EXPECT_EQ(result[kBeams].values(), Values(zeros.size(), -1));
    } else {
      EXPECT_NE(result.error.find(Concat("step ", step)), std::string::npos);
    }
  }
}

TEST_P(GatherTreeTest, FindsABadParentInAnyLane) {
  for (const int64_t width : {1, 3, 16, 21, 70}) {
    for (int64_t beam = 0; beam < width; ++beam) {
      for (const int64_t bad : {int64_t{-1}, width, int64_t{1} << 32}) {
        Values parents(2 * width, 0.0);
        parents[width + beam] = bad;
        const auto result = RunOp(
            Definition(),
            {{kStepIds, {DType::kInt32, {2, 1, width}, Values(2 * width, 0.0)}},
             {kParentIds, {DType::kInt64, {2, 1, width}, parents}},
             {kEndToken, {DType::kInt32, {}, {9}}}});
        if (testing::OnGpu()) {
          EXPECT_EQ(result[kBeams].values(), Values(2 * width, -1.0));
        }
        EXPECT_EQ(result.error, Concat("parent_ids: row 0, step 1, beam ", beam,
                                       " is ", bad, ", but must be from 0 to ",
                                       width - 1, ", the last beam."));
      }
    }
  }
}

TEST_P(GatherTreeTest, AParentThatNoBeamReachesMayBeAnything) {
  const auto result =
      RunOp(Definition(),
            {{kStepIds, {DType::kInt32, {3, 1, 2}, {1, 2, 3, 4, 5, 6}}},
             {kParentIds, {DType::kInt32, {3, 1, 2}, {7, 7, 1, 7, 0, 0}}},
             {kEndToken, {DType::kInt32, {}, {9}}}});
  ASSERT_EQ(result.error, "");
  EXPECT_EQ(result[kBeams].values(), (Values{2, 2, 3, 3, 5, 6}));
}

}  // namespace
}  // namespace seqops::gather_tree
