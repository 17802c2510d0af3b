// Runs whole searches, and compares them with plain loops.

#include "tf_ops/ops/transducer/search/op.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <string>
#include <vector>

#include "tf_ops/ops/transducer/search/test_reference.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::search {
namespace {

using reference::Hypothesis;
using reference::kGuidesChoices;
using reference::kMostTokens;
using reference::kThreshold;
using reference::Model;
using reference::PlainBeam;
using reference::PlainGreedy;
using reference::Values;
using testing::AllClose;
using testing::Arguments;
using testing::Result;
using testing::RunOp;
using testing::Tensor;

SEQOPS_TEST_ON(TransducerSearchTest, SEQOPS_SIMD, SEQOPS_GPU);

// Plays the framework's part. A memory is the tokens so far.
class Driver {
 public:
  explicit Driver(const Model& model) : model_(model) {}

  // Searches the frames [first, last) of rows with these lengths, from where
  // the call before it has stopped.
  Result Search(Values lengths, int64_t first, int64_t last) {
    const int64_t batch = lengths.size(), slots = model_.slots();
    for (double& n : lengths) n = Clamp(n - first, 0, last - first);
    memories_.resize(batch * slots + 1);
    Result state = RunOp(
        start::Definition(),
        Join(carry_,
             {{start::kEncoded, Tensor(DType::kBool, {batch, last - first, 0})},
              {start::kEncodedLength, {DType::kInt32, {batch}, lengths}},
              {start::kSlotCount, slots},
              {kGreedyWindow, model_.is_greedy() * 3}}));
    std::string steps;
    int64_t rounds = 0;
    for (; state[kCellCount].values()[0] > 0; ++rounds) {
      state = Round(state, first, last - first);
      steps += state[kStep].bytes();
    }
    const Tensor all(DType::kInt64, {rounds, batch, slots, kWordsOf<Step>});
    std::copy(steps.begin(), steps.end(), all.array().As<char>());
    const int64_t longest = state[kLongest].values()[0];
    const Result ended =
        RunOp(end::Definition(),
              Join(carry_.empty() ? Arguments() : Arguments{carry_.back()},
                   {{kRows, state[kNextRows]},
                    {kSlots, state[kNextSlots]},
                    {end::kSteps, all},
                    {end::kWidth, Tensor(DType::kInt64, {0, longest})},
                    {end::kColumns, kStepColumns}}));
    if (ended.error.empty()) Carry(ended);
    return ended;
  }

 private:
  static Arguments Join(Arguments some, const Arguments& more) {
    some.insert(some.end(), more.begin(), more.end());
    return some;
  }

  Result Round(const Result& state, int64_t first, int64_t time) {
    const Values frames = state[kCellFrames].values(),
                 places = state[kCellMemories].values();
    // In every other round, the model runs on the whole lists.
    const int64_t cells =
        (is_cut_ ^= true) ? state[kCellCount].values()[0] : frames.size();
    Values logits;
    for (int64_t i = 0; i < cells; ++i) {
      const int64_t frame = frames[i];
      const Values cell = model_.Join(frame / time, first + frame % time,
                                      memories_.at(places[i]));
      logits.insert(logits.end(), cell.begin(), cell.end());
    }
    const int64_t count = model_.durations.size();
    const Result next = RunOp(
        round::Definition(),
        Join(
            Advice(state),
            {{kRows, state[kNextRows]},
             {kSlots, state[kNextSlots]},
             {kLogits, {model_.dtype, {cells, model_.classes + count}, logits}},
             {round::kDurations, {DType::kInt64, {count}, model_.durations}},
             {kGreedyWindow, model_.is_greedy() * 3},
             {kBlankIndex, model_.blank},
             {round::kModified, model_.modified},
             {round::kMaxTokensPerFrame, kMostTokens},
             {round::kBlankPenalty, model_.blank_penalty},
             {round::kFromLogits, model_.from_logits},
             {kRefuseProbabilities, model_.from_logits}}));
    EXPECT_EQ(next.error, "");
    const std::vector<Values> before = memories_;
    const Values tokens = next[round::kTokens].values();
    for (size_t i = 0; i < tokens.size(); ++i) {
      Values& memory = memories_.at(next[round::kTargets].values()[i]);
      memory = before.at(next[round::kSources].values()[i]);
      memory.push_back(tokens[i]);
    }
    return next;
  }

  // The guide follows the hypotheses by itself, from their parents.
  Arguments Advice(const Result& state) {
    if (!model_.is_guided()) return {};
    const Values parents = state[kParents].values(),
                 tokens = state[kNewTokens].values();
    const int64_t slots = model_.slots(), size = parents.size();
    notes_.resize(size);
    const std::vector<Values> before = notes_;
    Values choices, terms;
    for (int64_t i = 0; i < size; ++i) {
      notes_[i] = before[i - i % slots + parents[i]];
      if (tokens[i] >= 0) notes_[i].push_back(tokens[i]);
      for (const double x : model_.Terms(notes_[i])) terms.push_back(x);
      for (const double token : kGuidesChoices) {
        choices.push_back(token);
        Values longer = notes_[i];
        longer.push_back(std::max(token, 0.0));
        for (const double x : model_.Terms(longer)) terms.push_back(x);
      }
    }
    const int64_t batch = size / slots, count = kGuidesChoices.size();
    return {
        {round::kChoices, {DType::kInt32, {batch, slots, count}, choices}},
        {round::kTerms, {DType::kFloat64, {batch, slots, 1 + count, 3}, terms}},
        {round::kSecondWidth, model_.widths[1]},
        {round::kThirdWidth, model_.widths[2]},
        {round::kThreshold, kThreshold}};
  }

  void Carry(const Result& ended) {
    carry_ = {{start::kElapsed, ended[end::kElapsed]},
              {start::kAhead, ended[end::kAhead]},
              {start::kScores, ended[end::kScores]},
              {start::kKeys, ended[end::kKeys]},
              {kPastSteps, ended[end::kAllSteps]}};
    std::vector<Values> kept;
    for (const double i : ended[end::kMemories].values()) {
      kept.push_back(memories_.at(i));
    }
    notes_ = memories_ = kept;
  }

  const Model model_;
  Arguments carry_;
  std::vector<Values> memories_, notes_;
  bool is_cut_ = false;
};

Values RowOf(const Tensor& tensor, int64_t row) {
  const Values all = tensor.values();
  const int64_t size = tensor.array().shape.back();
  return {all.begin() + row * size, all.begin() + (row + 1) * size};
}

// Searches in two chunks. Returns the number of tokens.
int Check(const Model& model, const Values& lengths = {9, 0, 3, 6}) {
  Driver driver(model);
  driver.Search(lengths, 0, 4);
  const Result found = driver.Search(lengths, 4, 9);
  EXPECT_EQ(found.error, "");
  int count = 0;
  for (int64_t row = 0; row < int64_t(lengths.size()); ++row) {
    SCOPED_TRACE(row);
    Hypothesis h = {NAN};
    if (row != model.spoilt_row) {
      h = (model.is_greedy() ? PlainGreedy : PlainBeam)(model, row,
                                                        lengths[row]);
    }
    const int size = h.tokens.size();
    count += size;
    EXPECT_EQ(found[end::kLengths].values()[row],
              std::isnan(h.score) ? -1 : size);
    EXPECT_TRUE(AllClose({found[end::kBestScores].values()[row]}, {h.score},
                         1e-5, 1e-5));
    const int64_t best = row * model.slots() + found[end::kBest].values()[row];
    Values probabilities =
        RowOf(found[end::kAllSteps], kStepColumns * best + 3);
    probabilities.resize(size);
    for (double& x : probabilities) x = BitCast<float>(int32_t(x));
    EXPECT_TRUE(AllClose(probabilities, h.probabilities, 1e-4, 1e-6));
    for (Values* padded : {&h.tokens, &h.starts}) {
      padded->resize(found[end::kTokens].array().shape[1], -1);
    }
    EXPECT_EQ(RowOf(found[end::kTokens], row), h.tokens);
    EXPECT_EQ(RowOf(found[end::kFrames], row), h.starts);
  }
  return count;
}

TEST_P(TransducerSearchTest, EveryTopologyAndKindOfSearch) {
  for (const std::vector<int>& widths : {std::vector{1}, {3}, {2, 2, 1}}) {
    SCOPED_TRACE(widths[0]);
    Model regular = {widths}, modified = regular, with_durations = regular;
    modified.modified = true;
    modified.blank = 6;
    with_durations.durations = {0, 2, 1};
    with_durations.blank = 2;
    regular.blank_penalty = 3;
    for (const Model& model : {regular, modified, with_durations}) {
      EXPECT_GT(Check(model), 0);
    }
  }
}

TEST_P(TransducerSearchTest, EveryTypeAndNumberOfClasses) {
  int64_t classes = 2;
  for (const DType dtype : kFloatTypes.members()) {
    for (const int width : {1, 4}) {
      Model model = {{width}, classes, classes / 2};
      model.dtype = dtype;
      model.modified = true;
      model.blank_penalty = 2;
      EXPECT_GT(Check(model, {6}), 0);
      classes = 3 * classes - 1;
    }
  }
}

TEST_P(TransducerSearchTest, MoreSlotsThanAWarpAndThanABlock) {
  Model model = {{40}, 45};
  model.modified = true;
  model.blank_penalty = 3;
  EXPECT_GT(Check(model, {2, 0, 0, 0, 0, 0, 2}), 0);
}

TEST_P(TransducerSearchTest, NanAndInfinitySpoilOnlyTheirRow) {
  for (const int width : {1, 2}) {
    Model model = {{width}};
    model.spoilt_row = 1;
    for (const double value : {NAN, INFINITY}) {
      model.spoilt_value = value;
      Check(model, {5, 7});
    }
  }
}

TEST_P(TransducerSearchTest, ProbabilitiesAreRefusedOrRead) {
  Model model = {{2}};
  model.gives_probabilities = true;
  const Result refused = Driver(model).Search({2, 0}, 0, 2);
  EXPECT_NE(refused.error.find("are probabilities"), std::string::npos);
  if (testing::OnGpu()) {
    EXPECT_EQ(refused[end::kLengths].values(), Values({-1, 0}));
  }
  model.from_logits = false;
  model.durations = {1, 0};
  Check(model, {5});
  model.durations = {};
  model.spoilt_row = 1;
  model.spoilt_value = -0.5;
  EXPECT_EQ(Driver(model).Search({1, 2}, 0, 2).error.substr(0, 38),
            "probabilities: row 1, class 1 is -0.5,");
}

TEST_P(TransducerSearchTest, ABadLengthIsRefused) {
  const Result result =
      RunOp(start::Definition(),
            {{start::kEncoded, Tensor(DType::kFloat32, {2, 3, 1})},
             {start::kEncodedLength, {DType::kInt64, {2}, {3, 4}}}});
  EXPECT_EQ(result.error,
            "encoded_length: row 1 is 4, but must be from 0 to 3, the number "
            "of frames in encoded.");
}

}  // namespace
}  // namespace seqops::transducer::search
