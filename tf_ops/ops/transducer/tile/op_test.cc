#include "tf_ops/ops/transducer/tile/op.h"

#include <cmath>
#include <random>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::tile {
namespace {

using testing::AllClose;
using testing::Result;
using testing::RunOp;
using Values = std::vector<double>;

constexpr DType kFloat = DType::kFloat32, kDouble = DType::kFloat64,
                kLong = DType::kInt64;

// They are small integers, so every type holds them, and their sums are exact.
Values Random(int64_t count) {
  std::mt19937 random(count);
  Values values(count);
  for (double& value : values) value = random() % 17 - 8.0;
  return values;
}

Values Rows(const Values& values, int64_t size, std::vector<int> rows) {
  Values chosen;
  for (const int row : rows) {
    const auto first = values.begin() + row * size;
    chosen.insert(chosen.end(), first, first + size);
  }
  return chosen;
}

SEQOPS_TEST_ON(TileTest, SEQOPS_SIMD, SEQOPS_GPU);

TEST_P(TileTest, GathersCellsAndRepeatsThemAsFillers) {
  using namespace gather;
  const Values encoded = Random(2 * 3 * 132), predicted = Random(2 * 2 * 5);
  const Values grads = Random(2 * 3 * 2 * 2);
  const Result tile =
      RunOp(Definition(),
            {{grid::kEncoded, {kFloat, {2, 3, 132}, encoded}},
             {grid::kPredicted, {DType::kBFloat16, {2, 2, 5}, predicted}},
             {grid::kCheckedTargets, {kLong, {2, 2}, {7, -1, 9, -1}}},
             {kList, {kLong, {6}, {1, 2, 6, 11, -1, -1}}},
             {kCount, {kLong, {}, {4}}},
             {kSlots, {kLong, {9}, {1, 2, 3, 4, 5, 6, 7, 8, 9}}},
             {kGradScores, {kDouble, {2, 3, 2, 2}, grads}}});
  EXPECT_EQ(tile[kFrames].values(),
            Rows(encoded, 132, {1, 3, 5, 0, 1, 3, 5, 0, 1}));
  EXPECT_EQ(tile[kPredictions].values(),
            Rows(predicted, 5, {0, 2, 3, 1, 0, 2, 3, 1, 0}));
  EXPECT_EQ(tile[kFoundCells].values(),
            Values({2, 6, 11, -1, -1, -1, -1, -1, -1}));
  EXPECT_EQ(tile[kCellTargets].values(),
            Values({7, 9, -1, -1, 7, 9, -1, -1, 7}));
  EXPECT_EQ(tile[gather::kGradLoss].values(),
            Values({1, 1, 1, 0, 0, 0, 0, 0, 0}));
  Values occupancy = Rows(grads, 2, {2, 6, 11});
  for (double& value : occupancy) value = -value;
  occupancy.resize(9 * 2);
  EXPECT_EQ(tile[kOccupancy].values(), occupancy);
}

Result Score(Values logits, Values cells) {
  return RunOp(score::Definition(),
               {{score::kScores, {kDouble, {1, 2, 2, 2}, Values(8, -7)}},
                {kCells, {kLong, {3}, cells}},
                {kLogits, {kFloat, {3, 2}, logits}},
                {kTargets, {DType::kInt32, {3, 1}, {1, -1, 1}}},
                {scores::kMarkProbabilities, true}});
}

TEST_P(TileTest, PutsScoresInTheirPlaces) {
  const Values scores =
      Score({0, std::log(3), 5, 5, 1, 2}, {0, 3, -1})[score::kUpdatedScores]
          .values();
  EXPECT_TRUE(AllClose(scores,
                       {std::log(0.25), std::log(0.75), -7, -7, -7, -7,
                        std::log(0.5), kImpossibleScore},
                       1e-6, 0));
  EXPECT_EQ(Score(Values(6, 0.5), {1, -1, -1})[score::kUpdatedScores].values(),
            Values({-7, -7, INFINITY, INFINITY, -7, -7, -7, -7}));
}

TEST_P(TileTest, RefusesCellsOutOfOrder) {
  for (const Values& cells : {Values{0, 2, 2}, {0, -1, 2}, {0, 1, 4}}) {
    EXPECT_EQ(Score(Values(6, 0), cells).error.find("cells: position 2"), 0u);
  }
}

// The tile begins and ends inside a row, skips one, and has more frames of a
// row than a GPU's block has threads.
void CheckSums(DType dtype, int64_t time, int64_t features) {
  using namespace grad;
  constexpr int64_t kRows = 5, kPositions = 6;
  const int64_t of_row = time * kPositions;
  std::mt19937 random(time);
  Values cells;
  for (int64_t cell = of_row * 3 / 2; cell < of_row * 9 / 2; ++cell) {
    if (cell / of_row != 2 && random() % 4) cells.push_back(cell);
  }
  cells.insert(cells.end(), 3, -1);
  const int64_t size = cells.size();
  const Values of_frames = Random(size * features),
               of_positions = Random(size * 8);
  Values frames = Random(kRows * time * features);
  Values positions = Random(kRows * kPositions * 8);
  const Result result =
      RunOp(Definition(),
            {{kFrameSums, {kFloat, {kRows, time, features}, frames}},
             {kPositionSums, {kFloat, {kRows, kPositions, 8}, positions}},
             {kCells, {kLong, {size}, cells}},
             {kGradFrames, {dtype, {size, features}, of_frames}},
             {kGradPredictions, {dtype, {size, 8}, of_positions}}});
  for (int64_t i = 0; cells[i] >= 0; ++i) {
    const int64_t cell = cells[i], u = cell % kPositions;
    for (int64_t f = 0; f < features; ++f)
      frames[cell / kPositions * features + f] += of_frames[i * features + f];
    for (int64_t f = 0; f < 8; ++f)
      positions[(cell / of_row * kPositions + u) * 8 + f] +=
          of_positions[i * 8 + f];
  }
  EXPECT_EQ(result[kUpdatedFrameSums].values(), frames);
  EXPECT_EQ(result[kUpdatedPositionSums].values(), positions);
}

TEST_P(TileTest, SumsGradients) {
  CheckSums(kFloat, 260, 3);
  CheckSums(DType::kFloat16, 4, 264);
  CheckSums(DType::kBFloat16, 4, 37);
}

// RunOp compares the bits of 1, 2 and 7 threads, or of a GPU's schedules.
TEST_P(TileTest, SumsThatRoundRepeat) {
  using namespace grad;
  const int64_t time = testing::OnGpu() ? 20 : 200, size = time * 5;
  const int64_t features = testing::OnGpu() ? 40 : 400;
  Values cells(size), terms(size * features);
  for (int64_t i = 0; i < size; ++i) cells[i] = i;
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = std::sin(i);
  const Result result =
      RunOp(Definition(),
            {{kFrameSums, {kFloat, {1, time, 1}, Values(time, 1)}},
             {kPositionSums, {kFloat, {1, 5, features}, Values(5 * features)}},
             {kCells, {kLong, {size}, cells}},
             {kGradPredictions, {kFloat, {size, features}, terms}}});
  Values sums(5 * features);
  for (size_t i = 0; i < terms.size(); ++i) sums[i % sums.size()] += terms[i];
  EXPECT_TRUE(AllClose(result[kUpdatedPositionSums].values(), sums, 0, 1e-5));
  EXPECT_EQ(result[kUpdatedFrameSums].values(), Values(time, 1));
}

}  // namespace
}  // namespace seqops::transducer::tile
