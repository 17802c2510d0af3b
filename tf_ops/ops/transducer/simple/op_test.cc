// The three ops and the products between them, against the softmax of each
// cell's summed logits.

#include "tf_ops/ops/transducer/simple/op.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::simple {
namespace {

using testing::AllClose;
using testing::Arguments;
using testing::Result;
using testing::RunOp;
using testing::Tensor;
using Values = std::vector<double>;

constexpr DType kDouble = DType::kFloat64, kInt = DType::kInt32;
constexpr int64_t kTime = 35, kPositions = 4, kCells = 2 * kTime * kPositions;
const Values kFrameCounts = {kTime, 3}, kLabelValues = {2, 1, 2, 1, 0, 0};
const Values kFoundTargets = {2, 1, 2, -1, 1, -1, -1, -1};

struct Cell {
  explicit Cell(int64_t index)
      : frame(index / kPositions),
        position(frame / kTime * kPositions + index % kPositions),
        is_used(frame < kTime ||
                (frame < kTime + 3 && index % kPositions < 2)) {}

  int64_t frame, position;
  bool is_used;
};

Values Random(int64_t count, double spread, DType dtype) {
  std::mt19937 random(count);
  std::uniform_real_distribution<double> uniform(-spread, spread);
  Values values(count);
  for (double& value : values) value = testing::RoundTo(dtype, uniform(random));
  return values;
}

// The first `classes` have one softmax, and the others another.
Values LogSoftmax(Values logits, int64_t classes) {
  const auto middle = logits.begin() + classes;
  for (const auto& [begin, end] :
       {std::pair(logits.begin(), middle), std::pair(middle, logits.end())}) {
    if (begin == end) continue;
    const double max = *std::max_element(begin, end);
    double sum = 0;
    std::for_each(begin, end, [&](double x) { sum += std::exp(x - max); });
    std::for_each(begin, end, [&](double& x) { x -= max + std::log(sum); });
  }
  return logits;
}

Result Prepare(const Tensor& encoder, const Tensor& predictor,
               int64_t durations) {
  return RunOp(sides::Definition(), {{kEncoderLogits, encoder},
                                     {kPredictorLogits, predictor},
                                     {kLabels, {kInt, {2, 3}, kLabelValues}},
                                     {kLogitLength, {kInt, {2}, kFrameCounts}},
                                     {scores::kDurationCount, durations},
                                     {scores::kMarkProbabilities, true}});
}

// Returns how many cells the product has served.
int64_t Check(DType dtype, int64_t classes, int64_t durations, double spread,
              float scale) {
  const int64_t width = classes + durations, columns = 2 + durations;
  const Values e = Random(2 * kTime * width, spread, dtype);
  const Values p = Random(2 * kPositions * width, spread, dtype);
  const Shape by_frame = {2, kTime, width},
              by_position = {2, kPositions, width};
  const Tensor encoder(dtype, by_frame, e), predictor(dtype, by_position, p);
  const Result found = Prepare(encoder, predictor, durations);
  EXPECT_EQ(found[grid::kFoundTargets].values(), kFoundTargets);
  const auto with = [&](Arguments more) {
    more.insert(more.end(),
                {{kEncoderLogits, encoder},
                 {kPredictorLogits, predictor},
                 {kEncoderExps, found[sides::kEncoderExps]},
                 {kPredictorExps, found[sides::kPredictorExps]},
                 {kPredictorNormalizers, found[sides::kPredictorNormalizers]},
                 {grid::kCheckedTargets, found[grid::kFoundTargets]},
                 {kLogitLength, found[grid::kFrames]},
                 {kLabelLength, found[grid::kSizes]},
                 {kPredictorScale, scale}});
    return more;
  };
  // Calls `visit(cell, index in e, index in p)` for each term of a product.
  const auto for_each_term = [&](auto visit) {
    for (int64_t i = 0; i < kCells * width; ++i) {
      const Cell cell(i / width);
      visit(i / width, cell.frame * width + i % width,
            cell.position * width + i % width);
    }
  };
  const Values exp_e = found[sides::kEncoderExps].values();
  const Values exp_p = found[sides::kPredictorExps].values();
  Values sums(kCells);
  for_each_term(
      [&](int cell, int i, int j) { sums[cell] += exp_e[i] * exp_p[j]; });
  const Result scored =
      RunOp(score::Definition(),
            with({{kEncoderNormalizers, found[sides::kEncoderNormalizers]},
                  {score::kSums, {kDouble, {2, kTime, kPositions}, sums}},
                  {scores::kDurationCount, durations}}));

  Values grads = Random(kCells * columns, 1, DType::kFloat32);
  Values wanted(grads.size(), kImpossibleScore), of_e(e.size()), of_p(p.size());
  for (int64_t i = 0; i < kCells * columns; ++i) {
    const Cell cell(i / columns);
    const int64_t k = i % columns;
    const int64_t own = k == 0   ? 0
                        : k == 1 ? kFoundTargets[cell.position]
                                 : classes + k - 2;
    if (!cell.is_used || own < 0) {
      grads[i] = 0;
      continue;
    }
    Values alone(&p[cell.position * width], &p[cell.position * width] + width);
    Values joint = alone;
    for (int64_t c = 0; c < width; ++c) joint[c] += e[cell.frame * width + c];
    alone = LogSoftmax(alone, classes), joint = LogSoftmax(joint, classes);
    wanted[i] = (1 - scale) * joint[own] + scale * alone[own];
    for (int64_t c = k < 2 ? 0 : classes; c < (k < 2 ? classes : width); ++c) {
      const double part = (1 - scale) * ((c == own) - std::exp(joint[c]));
      of_e[cell.frame * width + c] += grads[i] * part;
      of_p[cell.position * width + c] +=
          grads[i] * (part + scale * ((c == own) - std::exp(alone[c])));
    }
  }
  EXPECT_TRUE(AllClose(scored[score::kScores].values(), wanted, 0, 1e-9));

  const Values inverses = scored[score::kInverseSums].values();
  Values by_e(e.size()), by_p(p.size());
  for_each_term([&](int cell, int i, int j) {
    const double weight =
        inverses[cell] * (grads[cell * columns] + grads[cell * columns + 1]);
    by_e[i] += weight * exp_p[j], by_p[j] += weight * exp_e[i];
  });
  const Result result =
      RunOp(grad::Definition(),
            with({{grad::kGradScores,
                   {kDouble, {2, kTime, kPositions, columns}, grads}},
                  {grad::kInverseSums, scored[score::kInverseSums]},
                  {grad::kEncoderProducts, {kDouble, by_frame, by_e}},
                  {grad::kPredictorProducts, {kDouble, by_position, by_p}}}));
  EXPECT_TRUE(AllClose(result[grad::kGradEncoder].values(), of_e, 0, 1e-8));
  EXPECT_TRUE(AllClose(result[grad::kGradPredictor].values(), of_p, 0, 1e-8));
  return kCells - std::count(inverses.begin(), inverses.end(), 0);
}

SEQOPS_TEST_ON(SimpleTest, SEQOPS_SIMD, "gpu_misaligned");

constexpr int64_t kUsedCells = kTime * kPositions + 3 * 2;

TEST_P(SimpleTest, IsTheSoftmaxOfTheSum) {
  EXPECT_EQ(Check(DType::kFloat32, 3, 0, 4, 0), kUsedCells);
  EXPECT_EQ(Check(DType::kFloat16, 70, 0, 4, 0.25), kUsedCells);
  EXPECT_EQ(Check(DType::kBFloat16, 30, 4, 4, 0.25), kUsedCells);
}

TEST_P(SimpleTest, SumsTheCellsThatUnderflowItself) {
  const int64_t served = Check(DType::kFloat32, 37, 0, 2000, 0.25);
  EXPECT_GT(served, 0);
  EXPECT_LT(served, kUsedCells);
}

TEST_P(SimpleTest, MarksEachSideByItself) {
  const auto side = [](int64_t steps, double value) {
    return Tensor(DType::kFloat32, {2, steps, 4}, Values(2 * steps * 4, value));
  };
  for (const bool first : {false, true}) {
    const Result result = Prepare(side(kTime, first ? 0.25 : 1),
                                  side(kPositions, first ? 1 : 0.25), 0);
    EXPECT_EQ(result[sides::kEncoderNormalizers].values()[0],
              first ? INFINITY : 1);
    EXPECT_EQ(result[sides::kPredictorNormalizers].values()[0],
              first ? 1 : INFINITY);
  }
}

}  // namespace
}  // namespace seqops::transducer::simple
