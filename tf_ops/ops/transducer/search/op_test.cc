// Runs whole searches of a model whose logits are drawn from the row, the frame
// and the tokens so far, and compares them with plain loops.

#include "tf_ops/ops/transducer/search/op.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::search {
namespace {

using testing::AllClose;
using testing::Arguments;
using testing::Result;
using testing::RunOp;
using testing::Tensor;
using Values = std::vector<double>;

SEQOPS_TEST_ON(TransducerSearchTest, SEQOPS_SIMD, SEQOPS_GPU);

struct Model {
  Values Draw(Values seed, int64_t count, double spread) const {
    std::seed_seq sequence(seed.begin(), seed.end());
    std::mt19937 random(sequence);
    Values values(count);
    for (double& x : values) x = spread * (random() / 0x1p32 - 0.5);
    return values;
  }
  // What the joiner gives.
  Values Join(int64_t row, int64_t frame, Values tokens) const {
    tokens.insert(tokens.end(), {1.0 * row, 1.0 * frame});
    Values values = Draw(tokens, classes + durations.size(), 8);
    values[blank] = 4 + values[blank] / 2;
    if (gives_probabilities) {
      double sum = 0;
      for (double& x : values) sum += x = std::exp(x);
      for (double& x : values) x /= sum;
    }
    if (row == spoilt_row && frame == 1) values[1] = spoilt_value;
    for (double& x : values) x = testing::RoundTo(dtype, x);
    return values;
  }
  // Of the classes, and then of the durations.
  Values LogProbs(int64_t row, int64_t frame, const Values& tokens) const {
    Values x = Join(row, frame, tokens);
    for (double& value : x) value = from_logits ? value : std::log(value);
    x[blank] -= blank_penalty;
    const auto normalize = [](auto first, auto last) {
      double sum = 0;
      std::for_each(first, last, [&](double value) { sum += std::exp(value); });
      std::for_each(first, last,
                    [&](double& value) { value -= std::log(sum); });
    };
    normalize(x.begin(), x.begin() + classes);
    normalize(x.begin() + classes, x.end());
    return x;
  }
  // A guide's, for each ranking. Only the first applies to every hypothesis.
  Values Terms(const Values& tokens) const {
    Values terms = Draw(tokens, 3, is_guided() ? 4 : 0);
    for (const int i : {1, 2}) terms[i] = terms[i] > 0 ? terms[i] : kNever;
    return terms;
  }
  bool is_guided() const { return widths.size() == 3; }
  bool is_greedy() const { return slots() == 1; }
  int64_t slots() const {
    return std::accumulate(widths.begin(), widths.end(), 0);
  }

  std::vector<int> widths = {1};
  int64_t classes = 7, blank = 0, spoilt_row = -1;
  Values durations = {};
  DType dtype = DType::kFloat32;
  bool modified = false, gives_probabilities = false, from_logits = true;
  float blank_penalty = 0;
  double spoilt_value = NAN;
};

constexpr int kMostTokens = 2, kThreshold = 3;
const Values kGuidesChoices = {3, -1, 1, 2};

struct Hypothesis {
  double score = 0;
  int64_t frame = 0;
  Values tokens = {}, starts = {}, probabilities = {};
};

Hypothesis After(Hypothesis h, const Model& model, const Values& log_probs,
                 int64_t token, int64_t move) {
  h.score += log_probs[token];
  if (token != model.blank) {
    h.tokens.push_back(token);
    h.starts.push_back(h.frame);
    h.probabilities.push_back(std::exp(log_probs[token]));
  }
  h.frame += move;
  return h;
}

Hypothesis PlainGreedy(const Model& model, int64_t row, int64_t length) {
  Hypothesis h;
  for (int taken = 0; h.frame < length;) {
    const Values x = model.LogProbs(row, h.frame, h.tokens);
    const auto split = x.begin() + model.classes;
    int64_t token = std::max_element(x.begin(), split) - x.begin();
    int64_t move = model.modified;
    if (x[token] == x[model.blank]) token = model.blank;
    if (token != model.blank && taken == kMostTokens) {
      token = model.blank;
    } else if (split != x.end()) {
      h.score += *std::max_element(split, x.end());
      move = model.durations[std::max_element(split, x.end()) - split];
    }
    move = std::max<int64_t>(move, token == model.blank);
    h = After(h, model, x, token, move);
    taken = move ? 0 : taken + 1;
  }
  return h;
}

using Beam = std::vector<Hypothesis>;

Beam Select(const Model& model, Beam left, size_t factor, double threshold) {
  Beam taken;
  double floor = kNever / 2;
  for (size_t r = 0; r < model.widths.size(); ++r) {
    const auto rank = [&](auto& h) {
      return h.score + model.Terms(h.tokens)[r];
    };
    std::stable_sort(left.begin(), left.end(),
                     [&](auto& a, auto& b) { return rank(a) > rank(b); });
    if (r == 0) floor = std::max(floor, rank(left[0]) - threshold);
    if (r == 2) floor = kNever / 2;
    for (size_t i = 0; i < factor * model.widths[r]; ++i) {
      if (left.empty() || rank(left[0]) < floor) break;
      taken.push_back(left[0]);
      left.erase(left.begin());
    }
  }
  return taken;
}

Beam AddUp(Beam beam, bool in_any_frame) {
  std::stable_sort(beam.begin(), beam.end(),
                   [](auto& a, auto& b) { return a.score > b.score; });
  Beam sums;
  for (const Hypothesis& h : beam) {
    const auto same = std::find_if(sums.begin(), sums.end(), [&](auto& other) {
      return other.tokens == h.tokens &&
             (in_any_frame || other.frame == h.frame);
    });
    if (same == sums.end()) {
      sums.push_back(h);
    } else {
      same->score += std::log1p(std::exp(h.score - same->score));
    }
  }
  return sums;
}

void AddSteps(const Model& model, const Hypothesis& h, const Values& x,
              bool may_take_tokens, Beam& steps) {
  Values tokens(model.classes);
  std::iota(tokens.begin(), tokens.end(), 0);
  std::stable_sort(tokens.begin(), tokens.end(),
                   [&](int a, int b) { return x[a] > x[b]; });
  tokens.resize(std::min(model.slots() + 1, model.classes));
  if (model.is_guided()) tokens = kGuidesChoices;
  if (!may_take_tokens) tokens = {};
  tokens.erase(std::remove(tokens.begin(), tokens.end(), model.blank),
               tokens.end());
  tokens.insert(tokens.begin(), model.blank);
  for (const int64_t token : tokens) {
    if (token < 0) continue;
    const bool is_blank = token == model.blank;
    if (model.durations.empty()) {
      steps.push_back(After(h, model, x, token, is_blank || model.modified));
    }
    for (size_t j = 0; j < model.durations.size(); ++j) {
      if (is_blank && model.durations[j] == 0) continue;
      steps.push_back(After(h, model, x, token, model.durations[j]));
      steps.back().score += x[model.classes + j];
    }
  }
}

Hypothesis PlainBeam(const Model& model, int64_t row, int64_t length) {
  Beam beam(1);
  for (int64_t now = 0, taken = 0; now < length;) {
    Beam steps;
    for (const Hypothesis& h : beam) {
      if (h.frame > now) {
        steps.push_back(h);
      } else {
        AddSteps(model, h, model.LogProbs(row, now, h.tokens),
                 taken < kMostTokens, steps);
      }
    }
    beam = Select(model, AddUp(Select(model, steps, 2, INFINITY), false), 1,
                  model.is_guided() ? kThreshold : INFINITY);
    int64_t earliest = kLargestIndex;
    for (const Hypothesis& h : beam) earliest = std::min(earliest, h.frame);
    taken = earliest == now ? taken + 1 : 0;
    now = earliest;
  }
  return Select(Model(), AddUp(beam, true), 1, INFINITY)[0];
}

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
