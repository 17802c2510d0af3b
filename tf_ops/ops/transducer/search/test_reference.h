// A model whose logits are drawn from the row, the frame and the tokens so far,
// and its searches in plain loops.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_TEST_REFERENCE_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_TEST_REFERENCE_H_

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "tf_ops/ops/transducer/search/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::transducer::search::reference {

using testing::Tensor;
using Values = std::vector<double>;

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

inline constexpr int kMostTokens = 2, kThreshold = 3;
const Values kGuidesChoices = {3, -1, 1, 2};

struct Hypothesis {
  double score = 0;
  int64_t frame = 0;
  Values tokens = {}, starts = {}, probabilities = {};
};

inline Hypothesis After(Hypothesis h, const Model& model,
                        const Values& log_probs, int64_t token, int64_t move) {
  h.score += log_probs[token];
  if (token != model.blank) {
    h.tokens.push_back(token);
    h.starts.push_back(h.frame);
    h.probabilities.push_back(std::exp(log_probs[token]));
  }
  h.frame += move;
  return h;
}

inline Hypothesis PlainGreedy(const Model& model, int64_t row, int64_t length) {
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

inline Beam Select(const Model& model, Beam left, size_t factor,
                   double threshold) {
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

inline Beam AddUp(Beam beam, bool in_any_frame) {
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

inline void AddSteps(const Model& model, const Hypothesis& h, const Values& x,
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

inline Hypothesis PlainBeam(const Model& model, int64_t row, int64_t length) {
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

}  // namespace seqops::transducer::search::reference

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_TEST_REFERENCE_H_
