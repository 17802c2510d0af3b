#include "tf_ops/ops/text/align/cpu/viterbi.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tf_ops/core/limits.h"

#include "tf_ops/core/host/interruption.h"

namespace seqops::text::align {
namespace {

// The first sweep's margin. It is more than most sentences cost in all, and
// then that sweep is already exact.
constexpr double kFirstMargin = 40;
// A row with at most this many frames times states is always aligned exactly.
constexpr double kSmallRow = 1 << 22;
// The trail may always hold this many costs.
constexpr double kLeastTrail = 1 << 18;

}  // namespace

double Viterbi::Align(int64_t row, View<const UsedFrame> frames,
                      const Spellings& spellings, double margin) {
  row_ = row;
  frames_ = frames;
  MakeStates(spellings);
  double cost = Sweep(INFINITY, kFirstMargin);
  if (cost > kFirstMargin) {
    const double ceiling = cost;
    const bool small = 1.0 * frames.size() * states_.size() <= kSmallRow;
    cost = small || std::isinf(margin) ? INFINITY : Sweep(ceiling, margin);
    if (std::isinf(cost)) cost = Sweep(ceiling, INFINITY);
  }
  if (std::isfinite(cost)) TraceBack();
  return cost;
}

void Viterbi::MakeStates(const Spellings& spellings) {
  last_cursor_ = spellings.last_cursor();
  longest_arc_ = 0;
  // This is a counting sort, which fills each cursor's states from their end.
  first_state_.assign(last_cursor_ + 2, 1);
  first_state_.back() = 0;
  for (const Spellings::Arc& arc : spellings.arcs()) ++first_state_[arc.to];
  if (spellings.arcs().size() > 1 << 30) throw std::bad_alloc();
  std::partial_sum(first_state_.begin(), first_state_.end(),
                   first_state_.begin());
  states_.resize(first_state_.back());
  for (int32_t cursor = 0; cursor <= last_cursor_; ++cursor) {
    states_[--first_state_[cursor]] = {cursor, cursor, blank_, true, false};
  }
  for (const Spellings::Wildcard wildcard : spellings.wildcards()) {
    states_[first_state_[wildcard.cursor]].has_wildcard = true;
  }
  const auto& arcs = spellings.arcs();
  for (auto arc = arcs.rbegin(); arc != arcs.rend(); ++arc) {
    states_[--first_state_[arc->to]] = {arc->from, arc->to, arc->token, false,
                                        false};
    longest_arc_ = std::max(longest_arc_, arc->to - arc->from);
  }
  costs_.assign(states_.size(), INFINITY);
  next_.assign(states_.size(), INFINITY);
  band_ = {0, 0};
}

double Viterbi::Sweep(double ceiling, double margin) {
  Clear();
  band_ = {1, 1};
  costs_[End(band_) - 1] = 0;
  bands_.clear();
  checkpoints_.clear();
  checkpoint_costs_.clear();
  // This size balances the trail against the checkpoints.
  const double most_costs =
      std::max(kLeastTrail, std::sqrt(frames_.size()) * states_.size() / 8);
  for (int64_t frame = 0; frame < frames_.size(); ++frame) {
    if (frame == 0 || trail_costs_.size() > most_costs) {
      Save(frame, checkpoints_, checkpoint_costs_);
      trail_.clear();
      trail_costs_.clear();
    }
    Save(frame, trail_, trail_costs_);
    const double least = Advance(
        frame,
        {band_.first, std::min(band_.last + longest_arc_, last_cursor_)});
    if (least > ceiling || std::isinf(least) || IsInterrupted())
      return INFINITY;
    const double limit = std::min(ceiling, least + margin);
    const auto is_out = [&](int32_t s) {
      return costs_[s] > limit || std::isinf(costs_[s]);
    };
    int32_t first = Begin(band_), last = End(band_) - 1;
    while (is_out(first)) ++first;
    while (is_out(last)) --last;
    Narrow({states_[first].to, states_[last].to});
    bands_.push_back(band_);
  }
  // Of equally good states the furthest wins, which puts the words earliest.
  end_state_ = states_.size() - 1;
  for (int32_t s = end_state_; s >= first_state_[std::max(last_cursor_ - 1, 1)];
       --s) {
    if (costs_[s] < costs_[end_state_]) end_state_ = s;
  }
  return costs_[end_state_];
}

template <typename T>
double Viterbi::Advance(int64_t frame, Band band) {
  const T* logits = logits_.Frame<T>(row_, frames_[frame].index);
  const double max = frames_[frame].max;
  const double blank_cost = max - frames_[frame].silence;
  double least = INFINITY;
  for (int32_t s = Begin(band), end = End(band); s < end; ++s) {
    const State& state = states_[s];
    double cost = costs_[s];
    // A token cannot follow itself without a blank between.
    for (int32_t before = first_state_[state.from];
         before < first_state_[state.from + 1]; ++before) {
      if (states_[before].token != state.token) {
        cost = std::min(cost, costs_[before]);
      }
    }
    if (!state.is_blank) {
      cost += max - ToFloat(logits[state.token]);
    } else {
      cost +=
          state.has_wildcard ? std::min(blank_cost, kWildcardCost) : blank_cost;
    }
    next_[s] = cost;
    least = std::min(least, cost);
  }
  Clear();
  costs_.swap(next_);
  band_ = band;
  return least;
}

double Viterbi::Advance(int64_t frame, Band band) {
  return VisitFloatType(logits_.dtype, [&](auto type) {
    return Advance<decltype(type)>(frame, band);
  });
}

void Viterbi::Narrow(Band band) {
  std::fill(costs_.data() + Begin(band_), costs_.data() + Begin(band),
            INFINITY);
  std::fill(costs_.data() + End(band), costs_.data() + End(band_), INFINITY);
  band_ = band;
}

void Viterbi::Clear() {
  std::fill(costs_.data() + Begin(band_), costs_.data() + End(band_), INFINITY);
}

void Viterbi::Save(int64_t boundary, HostVector<Saved>& list,
                   HostVector<double>& values) const {
  list.push_back({boundary, band_, int64_t(values.size())});
  values.insert(values.end(), costs_.data() + Begin(band_),
                costs_.data() + End(band_));
}

void Viterbi::TraceBack() {
  path_.resize(frames_.size());
  int32_t state = end_state_;
  for (int64_t end = frames_.size(); end > 0; checkpoints_.pop_back()) {
    const Saved& checkpoint = checkpoints_.back();
    // The trail of the last frames is still there.
    if (end < frames_.size()) Replay(checkpoint, end, states_[state].to);
    for (; end > checkpoint.boundary; --end) {
      path_[end - 1] = state;
      state = BestBefore(state, trail_[end - 1 - checkpoint.boundary]);
    }
  }
}

void Viterbi::Replay(const Saved& checkpoint, int64_t end, int32_t cursor) {
  Clear();
  band_ = checkpoint.band;
  std::copy_n(&checkpoint_costs_[checkpoint.offset], End(band_) - Begin(band_),
              &costs_[Begin(band_)]);
  trail_.clear();
  trail_costs_.clear();
  for (int64_t frame = checkpoint.boundary; frame < end; ++frame) {
    Save(frame, trail_, trail_costs_);
    const int64_t reach = (end - frame - 1) * longest_arc_;
    const Band swept = bands_[frame];
    Advance(frame, {int32_t(std::max<int64_t>(swept.first, cursor - reach)),
                    std::min(swept.last, cursor)});
  }
}

int32_t Viterbi::BestBefore(int32_t state, const Saved& before) const {
  const auto cost = [&](int32_t s) {
    const bool saved = s >= Begin(before.band) && s < End(before.band);
    return saved ? trail_costs_[before.offset + s - Begin(before.band)]
                 : INFINITY;
  };
  int32_t best = state;
  const int32_t from = states_[state].from;
  for (int32_t s = first_state_[from + 1] - 1; s >= first_state_[from]; --s) {
    if (states_[s].token != states_[state].token && cost(s) < cost(best)) {
      best = s;
    }
  }
  return best;
}

}  // namespace seqops::text::align
