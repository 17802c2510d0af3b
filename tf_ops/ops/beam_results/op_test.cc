#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tf_ops/ops/beam_results/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::beam_results {
namespace {

using testing::Result;
using testing::RunOp;
using Values = std::vector<double>;

SEQOPS_TEST_ON(BeamResultsTest, "baseline", "gpu_misaligned");

using beam_step::kEnded;
using beam_step::kLive;

constexpr DType kLong = DType::kInt64, kFloat = DType::kFloat32;
constexpr int64_t kTime = 5, kTaken = 4;

// One row. Every third slot is empty, and the pool's first beam ties with the
// first live one.
struct Search {
  explicit Search(int64_t width) : width(width) {
    for (int64_t slot = 0; slot < 2 * width; ++slot) {
      const int64_t place = slot % width;
      status.push_back(place % 3 == 2 ? beam_step::kMissing
                       : slot < width ? kLive
                                      : kEnded);
      log_probs.push_back(-1.0 - place * (slot < width ? 1 : 3));
    }
    for (int64_t i = 0; i < kTime * 2 * width; ++i) {
      history.insert(history.end(), {1.0 * i, 1.0 * (i * 7 % (2 * width))});
    }
  }

  Result Run() const {
    const Shape slots = {1, 2 * width};
    const int64_t given = prompt.size();
    return RunOp(Definition(),
                 {{beam_step::kStatus, {kLong, slots, status}},
                  {beam_step::kLengths, {kLong, slots, Values(2 * width, 3)}},
                  {beam_step::kLogProbs, {kFloat, slots, log_probs}},
                  {beam_step::kEndTokens, {kLong, {1}, {end}}},
                  {beam_step::kPrompt, {kLong, {1, given}, prompt}},
                  {beam_step::kLengthPenalty, {kFloat, {}, {penalty}}},
                  {kHistory, {kLong, {kTime, 1, 2 * width, 2}, history}},
                  {kSteps, {DType::kInt32, {}, {kTaken}}},
                  {kVocabulary, {kLong, {}, {9}}},
                  {beam_step::kBeamWidth, width}});
  }

  int64_t width;
  Values status, log_probs, history, prompt = {1, -1};
  double end = 8, penalty = 2;
};

TEST_P(BeamResultsTest, AgainstASortAndAPlainLoop) {
  for (const int64_t width : {1, 4, 33, 1400}) {
    const Search search(width);
    std::vector<int64_t> order;
    for (int64_t i = 0; i < 2 * width; ++i) {
      const int64_t slot = (i + width) % (2 * width);
      if (search.status[slot] != 0) order.push_back(slot);
    }
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return search.log_probs[a] > search.log_probs[b];
    });
    order.resize(width);
    Values scores, tokens(width * kTime, search.end);
    for (int64_t beam = 0; beam < width; ++beam) {
      scores.push_back(search.log_probs[order[beam]] / std::pow(8.0 / 6, 2));
      for (int64_t t = kTaken - 1, slot = order[beam]; t >= 0; --t) {
        const int64_t i = t * 2 * width + slot;
        if (t < 3) tokens[beam * kTime + t] = search.history[2 * i];
        slot = search.history[2 * i + 1];
      }
    }
    const Result out = search.Run();
    ASSERT_EQ(out.error, "");
    EXPECT_EQ(out[kSlots].values(), Values(order.begin(), order.end()));
    EXPECT_EQ(out[kTokens].values(), tokens);
    EXPECT_EQ(out[kBeamLengths].values(), Values(width, 3));
    EXPECT_TRUE(testing::AllClose(out[kScores].values(), scores, 3e-7, 0));
  }
}

TEST_P(BeamResultsTest, MissingBeamsAndMarkedRows) {
  for (const bool marked : {false, true}) {
    Search search(1);
    search.status.assign(2, marked ? beam_step::kMarked : beam_step::kMissing);
    const Result out = search.Run();
    EXPECT_EQ(out[kTokens].values(), Values(kTime, marked ? -1 : search.end));
    EXPECT_EQ(out[kBeamLengths].values(), Values{marked ? -1.0 : 0});
    EXPECT_TRUE(testing::AllClose(out[kScores].values(),
                                  {marked ? NAN : -INFINITY}, 0, 0));
  }
}

TEST_P(BeamResultsTest, RaisesTheErrorsOfTheSearch) {
  const auto expect = [](const char* words, auto spoil) {
    Search search(2);
    spoil(search);
    const std::string error = search.Run().error;
    EXPECT_NE(error.find(words), std::string::npos) << words << ": " << error;
  };
  expect("are probabilities",
         [](Search& x) { x.status.assign(4, beam_step::kRefused); });
  expect("must be finite", [](Search& x) { x.penalty = INFINITY; });
  expect("end_token is 9", [](Search& x) { x.end = 9; });
  expect("prompt has 9", [](Search& x) { x.prompt = {9}; });
  expect("must be a token", [](Search& x) { x.prompt = {1, -2}; });
  expect("follows padding", [](Search& x) { x.prompt = {-1, 1}; });
  expect("max_length", [](Search& x) { x.prompt.assign(kTime + 1, 1); });
}

}  // namespace
}  // namespace seqops::beam_results
