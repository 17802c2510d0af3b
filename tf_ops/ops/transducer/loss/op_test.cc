// The loss and its gradient against plain loops, and the other two ops against
// the loss.

#include "tf_ops/ops/transducer/loss/op.h"

#include <cmath>
#include <random>
#include <vector>

#include "tf_ops/ops/transducer/loss_grad/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::loss {
namespace {

using testing::AllClose;
using testing::Arguments;
using testing::Result;
using testing::RunOp;
using testing::Tensor;
using Values = std::vector<double>;

constexpr DType kFloat = DType::kFloat32, kInt = DType::kInt32;

struct Variant {
  Values durations;
  bool modified = false;
  float sigma = 0, fast_emit = 0, delay_penalty = 0;
};

const Variant kVariants[] = {
    {{}}, {{}, true}, {{2, 0, 1, 11}, false, 0.05}, {{}, false, 0, 0.5, 0.01}};

// Random rows, with NaN in the cells that are not in use. The blank is class 0.
struct Batch {
  Batch(int64_t time, int64_t size, int64_t classes, Variant variant,
        DType dtype)
      : time(time),
        size(size),
        classes(classes),
        width(classes + variant.durations.size()),
        variant(variant),
        dtype(dtype) {
    std::mt19937 random(time * 131 + size);
    std::uniform_real_distribution<double> uniform(-4, 4);
    for (int64_t row = 0; row < kRows; ++row) {
      frames.push_back(row == 0 ? time : 1 + random() % time);
      sizes.push_back(row == 0 ? size : random() % (size + 1));
      for (int64_t u = 0; u < size; ++u)
        labels.push_back(1 + random() % (classes - 1));
      for (int64_t i = 0; i < time * (size + 1) * width; ++i) {
        const bool used = i / width / (size + 1) < frames[row] &&
                          i / width % (size + 1) <= sizes[row];
        values.push_back(used ? testing::RoundTo(dtype, uniform(random)) : NAN);
      }
    }
  }

  Tensor logits() const {
    return {dtype, {kRows, time, size + 1, width}, values};
  }

  Arguments WithLattice(Arguments arguments) const {
    arguments.insert(
        arguments.end(),
        {{kLogitLength, {kInt, {kRows}, frames}},
         {kLabelLength, {DType::kInt64, {kRows}, sizes}},
         {lattice::kDurations, {kInt, {width - classes}, variant.durations}},
         {lattice::kModified, variant.modified},
         {lattice::kSigma, variant.sigma},
         {lattice::kFastEmit, variant.fast_emit},
         {lattice::kDelayPenalty, variant.delay_penalty},
         {kSaveForGradient, true}});
    return arguments;
  }

  Result Loss() const {
    return RunOp(Definition(),
                 WithLattice({{kLogits, logits()},
                              {kLabels, {kInt, {kRows, size}, labels}}}));
  }

  Values Gradient(const Result& loss) const {
    return RunOp(loss_grad::Definition(),
                 {{kLogits, logits()},
                  {loss_grad::kGradLoss, {kFloat, {kRows}, Values(kRows, 1)}},
                  {loss_grad::kOccupancy, loss[lattice::kOccupancy]},
                  {kTargets, loss[kFoundTargets]}})[loss_grad::kGradLogits]
        .values();
  }

  static constexpr int64_t kRows = 3;
  int64_t time, size, classes, width;
  Variant variant;
  DType dtype;
  Values values, labels, frames, sizes;
};

// Lists every arc of a row, and sums over them in long doubles, whose range
// needs no logarithms.
double Reference(const Batch& batch, int64_t row, Values& gradient) {
  const Variant& variant = batch.variant;
  const int64_t frames = batch.frames[row], size = batch.sizes[row];
  const auto softmax = [&](int64_t cell, int64_t c) {
    const bool is_class = c < batch.classes;
    double sum = 0;
    for (int64_t k = is_class ? 0 : batch.classes;
         k < (is_class ? batch.classes : batch.width); ++k) {
      sum += std::exp(batch.values[cell + k]);
    }
    return std::exp(batch.values[cell + c]) / sum;
  };
  struct Step {
    int64_t from, to, cell, token, duration;
    long double weight;
  };
  std::vector<Step> steps;
  const int64_t end = frames * (size + 1) + size,
                durations = variant.durations.size();
  for (int64_t from = 0; from < frames * (size + 1); ++from) {
    const int64_t t = from / (size + 1), u = from % (size + 1);
    const int64_t cell =
        ((row * batch.time + t) * (batch.size + 1) + u) * batch.width;
    for (int y = 0; y <= (u < size); ++y) {
      for (int64_t j = 0; j < std::max<int64_t>(durations, 1); ++j) {
        const int64_t d =
            durations ? variant.durations[j] : !y || variant.modified;
        const int64_t to = from + d * (size + 1) + y;
        if (to == from || to > end || (to == end && y && !variant.modified))
          continue;
        const int64_t token = y ? batch.labels[row * batch.size + u] : 0;
        const double bonus =
            y * variant.delay_penalty * ((frames - 1) / 2.0 - t) -
            variant.sigma;
        steps.push_back(
            {from, to, cell, token, batch.classes + j,
             softmax(cell, token) * std::exp(bonus) *
                 (durations ? softmax(cell, batch.classes + j) : 1)});
      }
    }
  }
  std::vector<long double> alpha(end + 1), beta(end + 1);
  alpha[0] = beta[end] = 1;
  for (const Step& s : steps) alpha[s.to] += alpha[s.from] * s.weight;
  for (auto s = steps.rbegin(); s != steps.rend(); ++s)
    beta[s->from] += s->weight * beta[s->to];
  if (alpha[end] == 0) return INFINITY;
  for (const Step& s : steps) {
    const double flow = alpha[s.from] * s.weight * beta[s.to] / alpha[end];
    const double of_token = flow * (s.token ? 1 + variant.fast_emit : 1);
    double sums[2] = {};
    for (int64_t c = 0; c < batch.width; ++c)
      sums[c >= batch.classes] += std::exp(batch.values[s.cell + c]);
    for (int64_t c = 0; c < batch.width; ++c) {
      const bool is_duration = c >= batch.classes;
      const double probability =
          std::exp(batch.values[s.cell + c]) / sums[is_duration];
      gradient[s.cell + c] += (is_duration ? flow : of_token) *
                              (probability - (c == s.token || c == s.duration));
    }
  }
  return -std::log(alpha[end]);
}

void Check(const Batch& batch) {
  SCOPED_TRACE(Concat("T ", batch.time, ", U ", batch.size, ", C + D ",
                      batch.width, ", ", NameOf(batch.dtype)));
  Values losses, gradient(batch.values.size());
  for (int64_t row = 0; row < Batch::kRows; ++row)
    losses.push_back(Reference(batch, row, gradient));
  const Result result = batch.Loss();
  ASSERT_EQ(result.error, "");
  EXPECT_TRUE(AllClose(result[lattice::kLoss].values(), losses, 1e-6, 1e-7));
  const double rounding =
      batch.dtype == kFloat ? 0 : testing::RoundingError(batch.dtype);
  EXPECT_TRUE(AllClose(batch.Gradient(result), gradient, rounding, 1e-6));
}

SEQOPS_TEST_ON(TransducerTest, SEQOPS_SIMD, SEQOPS_GPU);

TEST_P(TransducerTest, EveryVariant) {
  for (const Variant& variant : kVariants) {
    Check({1, 0, 3, variant, kFloat});
    Check({2, 9, 3, variant, kFloat});
    Check({12, 9, 5, variant, kFloat});
  }
}

// On a GPU these take each size of team, and each width of load.
TEST_P(TransducerTest, AnyNumberOfClassesInEachType) {
  for (const DType dtype : kFloatTypes.members()) {
    for (const int64_t classes : {2, 4, 8, 16, 29, 36, 90, 150, 257, 515, 1032})
      Check({3, 2, classes, kVariants[classes % 3], dtype});
    Check({2, 1, 3073, kVariants[0], dtype});
  }
  Check({2, 1, 8201, kVariants[2], kFloat});
}

TEST_P(TransducerTest, MoreDurationsThanAGpuLoadsAtOnce) {
  Check({14, 5, 4, {{3, 0, 1, 255, 2, 5, 8}}, kFloat});
}

TEST_P(TransducerTest, MorePositionsThanABlockHasThreads) {
  for (const int variant : {2, 3})
    Check({19, 290, 2, kVariants[variant], kFloat});
}

// Every frame has the same logits, so the errors of their softmaxes do not
// cancel, and both positions favour the blank alike, so every path counts.
TEST_P(TransducerTest, ALongRowIsSummedPrecisely) {
  Batch batch(2000, 1, 4, kVariants[0], kFloat);
  for (const double x : {0.1, 0.35, 0.6}) {
    const double rest = std::log(std::exp(x) + std::exp(0.9) - std::exp(0.5));
    const Values cells = {1.1, 0.3, x, 0.9, 1.1, 0.3, 0.5, rest};
    for (size_t i = 0; i < batch.values.size(); ++i)
      batch.values[i] = testing::RoundTo(kFloat, cells[i % cells.size()]);
    Check(batch);
  }
}

// Only the lattice sees these, and the emulator would be slow with the logits.
Result SolveEvenLattice(int64_t time, int64_t positions, double score,
                        Arguments options = {}) {
  options.push_back({lattice::kScores,
                     {DType::kFloat64,
                      {1, time, positions, 2},
                      Values(2 * time * positions, score)}});
  return RunOp(lattice::Definition(), options);
}

double LogChoose(double n, double k) {
  return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
}

TEST_P(TransducerTest, DiagonalsLongerThanABlock) {
  constexpr int64_t kTime = 280, kSize = 259;
  for (const bool modified : {false, true}) {
    const Result result = SolveEvenLattice(
        kTime, kSize + 1, -1,
        {{lattice::kModified, modified}, {kSaveForGradient, true}});
    const double arcs = modified ? kTime : kTime + kSize;
    EXPECT_TRUE(AllClose(result[lattice::kLoss].values(),
                         {arcs - LogChoose(arcs - !modified, kSize)}, 1e-6, 0));
    // Every path takes each label once.
    Values labels(kSize + 1), once(kSize, 1);
    once.push_back(0);
    const Values occupancy = result[lattice::kOccupancy].values();
    for (size_t cell = 0; cell < occupancy.size() / 2; ++cell)
      labels[cell % labels.size()] += occupancy[2 * cell + kLabelColumn];
    EXPECT_TRUE(AllClose(labels, once, 1e-6, 0));
  }
}

TEST_P(TransducerTest, ManyScoresNear0AddUp) {
  EXPECT_TRUE(
      AllClose(SolveEvenLattice(4000, 1, -5e-11)[lattice::kLoss].values(),
               {2e-7}, 0, 5e-8));
}

// As a long row's delay penalty can, these take an exponent past 32 bits.
TEST_P(TransducerTest, ScoresFarAbove0) {
  const Result result = SolveEvenLattice(
      40, 1, 1e8, {{lattice::kDelayPenalty, 1}, {kSaveForGradient, true}});
  EXPECT_TRUE(AllClose(result[lattice::kLoss].values(), {-4e9}, 1e-6, 0));
  EXPECT_NEAR(result[lattice::kOccupancy].values()[40], 1, 1e-6);
}

TEST_P(TransducerTest, TheScoresAndTheLatticeAreItsTwoSteps) {
  const Batch batch(5, 3, 6, kVariants[2], kFloat);
  const Result whole = batch.Loss();
  const Values of_positions = whole[kFoundTargets].values();
  Values targets;
  for (int64_t cell = 0; cell < 3 * 5 * 4; ++cell)
    targets.push_back(of_positions[cell / 20 * 4 + cell % 4]);
  const Result cells =
      RunOp(scores::Definition(), {{kLogits, {kFloat, {60, 10}, batch.values}},
                                   {kTargets, {kInt, {60}, targets}},
                                   {scores::kDurationCount, 4}});
  const Result solved =
      RunOp(lattice::Definition(),
            batch.WithLattice({{lattice::kScores,
                                {DType::kFloat64,
                                 {3, 5, 4, 6},
                                 cells[scores::kScores].values()}}}));
  for (const Output& output : {lattice::kLoss, lattice::kOccupancy}) {
    EXPECT_EQ(solved[output].bytes(), whole[output].bytes());
  }
}

TEST_P(TransducerTest, ABadRowIsRefusedOrMarked) {
  Batch bad_label(4, 2, 5, kVariants[0], kFloat), too_long = bad_label;
  bad_label.labels[1] = 5;
  too_long.frames[0] = 5;
  for (const Batch& batch : {bad_label, too_long}) {
    const Result result = batch.Loss();
    EXPECT_NE(result.error.find(": row 0"), std::string::npos);
    if (!testing::OnGpu()) continue;
    Values losses = {NAN}, gradient(batch.values.size());
    for (int64_t row : {1, 2})
      losses.push_back(Reference(batch, row, gradient));
    EXPECT_TRUE(AllClose(result[lattice::kLoss].values(), losses, 1e-6, 0));
    EXPECT_TRUE(AllClose(batch.Gradient(result), gradient, 0, 1e-6));
  }
}

TEST_P(TransducerTest, RefusesOnlyProbabilities) {
  // `edit` gets the index of each value in its cell. Unused cells hold logits.
  const auto is_refused = [](const Variant& variant, auto edit) {
    Batch batch(4, 2, 40, variant, kFloat);
    for (size_t i = 0; i < batch.values.size(); ++i) {
      double& x = batch.values[i];
      x = std::isnan(x) ? -1 : edit(i / batch.width, i % batch.width, x);
    }
    const Result result = RunOp(
        Definition(),
        batch.WithLattice({{kLogits, batch.logits()},
                           {kLabels, {kInt, {Batch::kRows, 2}, batch.labels}},
                           {kRefuseProbabilities, true}}));
    const bool refused = result.error.find("softmax") != std::string::npos;
    if (testing::OnGpu() && refused) {
      EXPECT_TRUE(
          AllClose(result[lattice::kLoss].values(), Values(3, NAN), 0, 0));
      EXPECT_EQ(batch.Gradient(result), Values(batch.values.size()));
    }
    return refused;
  };
  const Variant &plain = kVariants[0], &timed = kVariants[2];
  constexpr double kEven = 1.0 / 40;
  EXPECT_FALSE(is_refused(plain, [](int, int, double x) { return x; }));
  EXPECT_FALSE(is_refused(timed, [](int, int, double x) { return x; }));
  EXPECT_FALSE(is_refused(plain, [](int, int, double) { return 0.0; }));
  EXPECT_TRUE(is_refused(plain, [](int, int, double) { return kEven; }));
  // The first row has 12 cells.
  for (const double other : Values{0, NAN, kEven / 2, -1}) {
    EXPECT_EQ(is_refused(plain,
                         [&](int cell, int, double) {
                           return cell >= 9 && cell < 12 ? other : kEven;
                         }),
              other == 0 || std::isnan(other));
  }
  EXPECT_TRUE(is_refused(
      timed, [](int, int c, double x) { return c < 40 ? kEven : x; }));
  EXPECT_TRUE(is_refused(
      timed, [](int, int c, double x) { return c < 40 ? x : 0.25; }));
  EXPECT_TRUE(is_refused(timed, [](int, int, double) { return 1.0 / 44; }));
}

TEST_P(TransducerTest, TheScoresRefuseProbabilitiesOnlyIfAsked) {
  for (const bool asked : {false, true}) {
    const Result result = RunOp(scores::Definition(),
                                {{kLogits, {kFloat, {2, 2}, {0, 0, 0.5, 0.5}}},
                                 {kTargets, {kInt, {2}, {1, 1}}},
                                 {kRefuseProbabilities, asked}});
    EXPECT_EQ(result.error.find("softmax") != std::string::npos, asked);
    if (asked && !testing::OnGpu()) continue;
    EXPECT_TRUE(AllClose(result[scores::kScores].values(),
                         Values(4, asked ? INFINITY : std::log(0.5)), 1e-6, 0));
  }
}

TEST_P(TransducerTest, NaNSpoilsOnlyItsRow) {
  for (const int64_t place : {3, 6}) {  // A class, and a duration.
    Batch batch(4, 2, 5, kVariants[2], kFloat);
    Values losses = {NAN}, gradient(batch.values.size());
    std::fill_n(gradient.begin(), gradient.size() / 3, NAN);
    for (int64_t row : {1, 2})
      losses.push_back(Reference(batch, row, gradient));
    batch.values[batch.width + place] = place == 3 ? NAN : INFINITY;
    const Result result = batch.Loss();
    EXPECT_TRUE(AllClose(result[lattice::kLoss].values(), losses, 1e-6, 0));
    EXPECT_TRUE(AllClose(batch.Gradient(result), gradient, 0, 1e-6));
  }
}

}  // namespace
}  // namespace seqops::transducer::loss
