// The first half of a round boils each cell's logits down to the few
// log-probabilities that the search needs. A device makes the passes over all
// classes in its own way, and the rest is here.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_READINGS_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_READINGS_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/transducer/search/op.h"

namespace seqops::transducer::search::round {

// Each slot has a reading for each frame of its window, B * S * window in all.
// Only those that the round has joined are filled.
class Readings {
 public:
  Readings(const Problem& problem, Workspace& workspace)
      : count_(problem.in.batch * problem.in.slots_in_row *
               problem.out.window()),
        tries_(problem.tries),
        columns_(1 + tries_ + problem.logits.durations),
        findings_(workspace.Take<Findings>(count_).data()),
        tokens_(workspace.Take<int32_t>(count_ * tries_).data()),
        log_probs_(workspace.Take<double>(count_ * columns_).data()) {}

  SEQOPS_HOST_DEVICE int64_t count() const { return count_; }
  SEQOPS_HOST_DEVICE Findings& FindingsOf(int64_t i) const {
    return findings_[i];
  }
  // [K]. The tokens to try, or -1.
  SEQOPS_HOST_DEVICE int32_t* Tokens(int64_t i) const {
    return tokens_ + i * tries_;
  }
  // [1 + K]. Those of the blank and of these tokens.
  SEQOPS_HOST_DEVICE double* LogProbs(int64_t i) const {
    return log_probs_ + i * columns_;
  }
  // [D]
  SEQOPS_HOST_DEVICE double* DurationLogProbs(int64_t i) const {
    return LogProbs(i) + 1 + tries_;
  }

 private:
  int64_t count_, tries_, columns_;
  Findings* findings_;
  int32_t* tokens_;
  double* log_probs_;
};

// The values that the joiner has given for one reading.
template <typename T>
class Cell {
 public:
  SEQOPS_HOST_DEVICE Cell(const Problem& problem, int reading)
      : problem_(problem), reading_(reading) {
    const int window = problem.out.window(), slots = problem.in.slots_in_row;
    const int slot = reading / window, ahead = reading % window;
    const int64_t place = int64_t{problem.in.slots[slot].cell} + ahead;
    row_ = slot / slots;
    is_joined_ = problem.in.Joins(row_, slot % slots, ahead);
    if (is_joined_ && place >= 0 && place < problem.cells) {
      values_ = problem.logits.Cell<T>(place);
    }
  }

  // Null if there is nothing to read. Then the device calls Skip.
  SEQOPS_HOST_DEVICE const T* values() const { return values_; }
  // A cell that should be there and is not counts as NaN.
  SEQOPS_HOST_DEVICE void Skip(const Readings& readings) const {
    readings.FindingsOf(reading_) = {0, is_joined_, 0, 0};
  }

  SEQOPS_HOST_DEVICE float Logit(int64_t c) const {
    const float value = ToFloat(values_[c]);
    return problem_.from_logits ? value : logf(value);
  }
  // How many of the likeliest tokens the device has to find.
  SEQOPS_HOST_DEVICE int wanted_tokens() const {
    return problem_.is_guided ? 0 : problem_.tries;
  }

  // Takes the device's `look(head)`, which returns a head's Evidence. It is not
  // asked once the row has shown real logits.
  template <typename Look>
  SEQOPS_HOST_DEVICE Findings LookForProbabilities(Look look) const {
    Findings found = {};
    if (!problem_.refuse_probabilities) return found;
    for (int head = 0; head < CountHeads(problem_.logits); ++head) {
      if (problem_.in.rows[row_].findings.OfHead(head) == Evidence::kLogits)
        continue;
      found.Note(head, look(HeadOf(problem_.logits, head)));
    }
    return found;
  }

  // Fills the reading, given the softmax of all classes but the blank. The
  // device has already put the wanted tokens there, best first.
  SEQOPS_HOST_DEVICE void Finish(Softmax tokens, Findings found,
                                 const Readings& readings) const {
    const float blank = Logit(problem_.logits.blank) - problem_.blank_penalty;
    const double of_tokens =
        tokens.max == -INFINITY ? tokens.max : tokens.max + log(tokens.sum);
    const double of_all =
        fmax(of_tokens, double{blank}) + log1p(exp(-fabs(of_tokens - blank)));

    ChooseTokens(blank, readings.Tokens(reading_));
    double* log_probs = readings.LogProbs(reading_);
    log_probs[0] = blank - of_all;
    for (int k = 0; k < problem_.tries; ++k) {
      const int32_t token = readings.Tokens(reading_)[k];
      log_probs[1 + k] = token < 0 ? kNever : Logit(token) - of_all;
    }
    // So it is after NaN or +inf, and if every class is ruled out.
    found.has_nan = log_probs[0] != log_probs[0];
    found.has_nan |= !ReadDurations(readings.DurationLogProbs(reading_));
    if (found.has_nan && !problem_.from_logits) FindNegative(found);
    readings.FindingsOf(reading_) = found;
  }

 private:
  SEQOPS_HOST_DEVICE void ChooseTokens(float of_blank, int32_t* tokens) const {
    const int64_t blank = problem_.logits.blank, tries = problem_.tries;
    if (problem_.is_guided) {
      for (int k = 0; k < tries; ++k) {
        const int32_t token = problem_.choices[reading_ * tries + k];
        const bool fits = token < problem_.logits.classes && token != blank;
        tokens[k] = fits ? token : -1;
      }
    } else if (!problem_.out.is_greedy() && tokens[tries - 1] >= 0) {
      // The blank may be one of the likeliest classes.
      const int32_t last = tokens[tries - 1];
      if (of_blank > Logit(last) || (of_blank == Logit(last) && blank < last))
        tokens[tries - 1] = -1;
    }
  }

  // Returns whether their softmax is defined.
  SEQOPS_HOST_DEVICE bool ReadDurations(double* log_probs) const {
    const int64_t first = problem_.logits.classes;
    const int count = problem_.logits.durations;
    if (count == 0) return true;
    float max = -INFINITY;
    for (int j = 0; j < count; ++j) max = fmaxf(max, Logit(first + j));
    double sum = 0;
    for (int j = 0; j < count; ++j) {
      log_probs[j] = double{Logit(first + j)} - max;
      sum += exp(log_probs[j]);
    }
    const double log_sum = log(sum);
    for (int j = 0; j < count; ++j) log_probs[j] -= log_sum;
    return sum == sum;
  }

  SEQOPS_HOST_DEVICE void FindNegative(Findings& found) const {
    const int64_t classes = problem_.logits.classes;
    for (int64_t c = 0; c < problem_.logits.width(); ++c) {
      if (!(ToFloat(values_[c]) < 0)) continue;
      found.negative_place = c < classes ? 1 + c : -1 - (c - classes);
      found.negative_value = ToFloat(values_[c]);
      return;
    }
  }

  const Problem& problem_;
  int64_t reading_, row_;
  bool is_joined_;
  const T* values_ = nullptr;
};

}  // namespace seqops::transducer::search::round

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_READINGS_H_
