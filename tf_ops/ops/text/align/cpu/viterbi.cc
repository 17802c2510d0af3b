#include "tf_ops/ops/text/align/cpu/viterbi.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "tf_ops/core/limits.h"

#include "tf_ops/core/host/interruption.h"

namespace seqops::text::align {
namespace {

// A sweep is exact if the path that it finds costs no more than its margin. The
// first is enough for most texts that were read from these very logits, and the
// second for most sentences.
constexpr double kNarrowMargin = 6, kWideMargin = 40;
// A row with at most this many frames times states is always aligned exactly.
constexpr double kSmallRow = 1 << 22;
// The trail may always hold this many costs.
constexpr double kLeastTrail = 1 << 18;

// Within a corridor the checkpoints are small, so they can be this near. Going
// back then has to make only a narrow trail again.
constexpr double kRowsInACorridorsTrail = 48;

constexpr int32_t kFirstClass = 1 - kAnyMarks;

}  // namespace

template <typename Visit>
void Viterbi::ForEachBefore(int32_t state, Visit visit) const {
  // A token cannot follow itself without a blank between.
  const int32_t from = states_[state].from, token = states_[state].token;
  for (int32_t s = first_state_[from + 1] - 1; s >= first_state_[from]; --s) {
    const bool is_early =
        states_[state].awaits_a_space && states_[s].IsInAWildcard();
    if (states_[s].token != token && !is_early) visit(s);
  }
}

bool Viterbi::IsSmall() const {
  return 1.0 * frames_.size() * states_.size() <= kSmallRow;
}

double Viterbi::Align(double margin) {
  double cost = Sweep(kWideMargin, kNarrowMargin);
  if (cost > kNarrowMargin) {
    cost = Sweep(cost > kWideMargin ? INFINITY : cost, kWideMargin);
  }
  if (cost > kWideMargin) {
    const double ceiling = cost;
    cost = IsSmall() || std::isinf(margin) ? INFINITY : Sweep(ceiling, margin);
    if (std::isinf(cost)) cost = Sweep(ceiling, INFINITY);
  }
  if (std::isfinite(cost)) TraceBack();
  return cost;
}

double Viterbi::AlignWithin(View<const Band> corridor) {
  const double cost = Sweep(INFINITY, INFINITY, corridor);
  if (std::isfinite(cost)) TraceBack();
  return cost;
}

HostVector<int32_t> Viterbi::FramesNeeded() const {
  constexpr int32_t kNever = kLargestIndex - 1;
  HostVector<int32_t> of_states(states_.size(), kNever),
      needed(last_cursor_ + 1, kNever);
  of_states[first_state_[2] - 1] = 0;
  for (size_t s = 0; s < states_.size(); ++s) {
    ForEachBefore(s, [&](int32_t before) {
      of_states[s] = std::min(of_states[s], of_states[before] + 1);
    });
    int32_t& least =
        needed[std::min(states_[s].to, spellings_->final_cursor())];
    least = std::min(least, of_states[s]);
  }
  std::fill(needed.begin() + spellings_->final_cursor(), needed.end(),
            int32_t{needed[spellings_->final_cursor()]});
  for (int32_t cursor = last_cursor_; cursor-- > 0;) {
    needed[cursor] = std::min(needed[cursor], needed[cursor + 1]);
  }
  return needed;
}

void Viterbi::Begin(int64_t row, View<const UsedFrame> frames,
                    const Spellings& spellings) {
  row_ = row;
  frames_ = frames;
  spellings_ = &spellings;
  last_cursor_ = text().last_cursor();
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
    states_[--first_state_[cursor]] = {
        cursor, cursor, blank_, cursor, true, spellings.AwaitsASpace(cursor)};
  }
  const auto& arcs = spellings.arcs();
  for (auto arc = arcs.rbegin(); arc != arcs.rend(); ++arc) {
    states_[--first_state_[arc->to]] = {
        arc->from,  arc->to, arc->token,
        arc->first, false,   spellings.AwaitsASpace(*arc)};
    longest_arc_ = std::max(longest_arc_, arc->to - arc->from);
  }
  costs_.assign(states_.size(), INFINITY);
  next_.assign(states_.size(), INFINITY);
  // Enough for a narrow band through a sentence.
  const int64_t rows = std::min<int64_t>(frames.size(), 1024);
  trail_.reserve(rows);
  trail_costs_.reserve(8 * rows);
  band_ = {0, 0};
  MakeSteps();
}

void Viterbi::MakeSteps() {
  if (!emissions_) emissions_.reset(new double[kFirstClass + logits_.classes]);
  steps_.resize(states_.size());
  for (int32_t s = 0; s < int32_t(states_.size()); ++s) {
    const State& state = states_[s];
    Step& step = steps_[s] = {
        {s, s, s}, state.is_blank ? 0 : uint32_t{kFirstClass} + state.token};
    size_t count = 0;
    ForEachBefore(s, [&](int32_t before) {
      if (count < std::size(step.before)) step.before[count] = before;
      ++count;
    });
    if (count > std::size(step.before)) step.before[0] = Step::kMany;
  }
}

[[gnu::flatten]] double Viterbi::Sweep(double ceiling, double margin,
                                       View<const Band> corridor) {
  Clear();
  band_ = {1, 1};
  costs_[End(band_) - 1] = 0;
  bands_.resize(frames_.size());
  checkpoints_.clear();
  checkpoint_costs_.clear();
  const double rows_in_trail = std::sqrt(frames_.size());
  for (int64_t frame = 0; frame < frames_.size(); ++frame) {
    // This size balances the trail against the checkpoints.
    const double width = End(band_) - Begin(band_);
    const double most_costs =
        corridor.size() > 0 ? kRowsInACorridorsTrail * width
                            : std::max(kLeastTrail, rows_in_trail * width);
    if (frame == 0 || trail_costs_.size() > most_costs) {
      Save(frame, checkpoints_, checkpoint_costs_);
      trail_.clear();
      trail_costs_.clear();
    }
    Save(frame, trail_, trail_costs_);
    Band band = {band_.first,
                 std::min(band_.last + longest_arc_, last_cursor_)};
    if (corridor.size() > 0) {
      band = {std::max(band.first, corridor[frame].first),
              std::min(band.last, corridor[frame].last)};
      if (band.first > band.last) return INFINITY;
    }
    const double least = Advance(frame, band);
    if (least > ceiling || std::isinf(least) || IsInterrupted())
      return INFINITY;
    const double limit = std::min(ceiling, least + margin);
    const auto is_out = [&](int32_t s) {
      return costs_[s] > limit || std::isinf(costs_[s]);
    };
    int32_t first = Begin(band_), last = End(band_) - 1;
    while (is_out(first)) ++first;
    while (is_out(last)) --last;
    Narrow(bands_[frame] = {states_[first].to, states_[last].to});
  }
  // Of equally good states the furthest wins, which puts the words earliest.
  end_state_ = states_.size() - 1;
  for (int32_t s = end_state_; s >= first_state_[spellings_->final_cursor()];
       --s) {
    if (costs_[s] < costs_[end_state_]) end_state_ = s;
  }
  return costs_[end_state_];
}

void Viterbi::ReadEmissions(int64_t frame, Band band) {
  const double max = frames_[frame].max;
  emissions_[0] = max - frames_[frame].silence;
  if (!text().wildcards.empty()) {
    emissions_[kFirstClass + kAnyClass] =
        std::min(emissions_[0], kWildcardCost);
    for (const AnyOf set : {kAnyWordStart, kAnyWordEnd, kAnyMarks}) {
      emissions_[kFirstClass + set] =
          max - frames_[frame].BestOf(set) + kWildcardCost;
    }
  }
  VisitFloatType(logits_.dtype, [&](auto type) {
    const auto* logits =
        logits_.Frame<decltype(type)>(row_, frames_[frame].index);
    double* const of_classes = &emissions_[kFirstClass];
    const auto read = [&](int32_t token) {
      of_classes[token] = max - ToFloat(logits[token]);
    };
    if (logits_.classes <= End(band) - Begin(band)) {
      for (int32_t token = 0; token < logits_.classes; ++token) read(token);
    } else {
      for (int32_t s = Begin(band), end = End(band); s < end; ++s) {
        const int64_t token = int64_t{steps_[s].emission} - kFirstClass;
        if (token >= 0) read(token);
      }
    }
  });
}

double Viterbi::Advance(int64_t frame, Band band) {
  ReadEmissions(frame, band);
  const double *const costs = costs_.data(), *const emissions =
                                                 emissions_.get();
  double* const next = next_.data();
  // Two minima in turn do not wait for each other.
  double least = INFINITY, other_least = INFINITY;
  for (int32_t s = Begin(band), end = End(band); s < end; ++s) {
    const Step& step = steps_[s];
    double cost = costs[s];
    if (step.before[0] == Step::kMany) {
      ForEachBefore(
          s, [&](int32_t before) { cost = std::min(cost, costs[before]); });
    } else {
      cost = std::min(std::min(cost, costs[step.before[0]]),
                      std::min(costs[step.before[1]], costs[step.before[2]]));
    }
    next[s] = cost += emissions[step.emission];
    least = std::min(std::exchange(other_least, least), cost);
  }
  Clear();
  costs_.swap(next_);
  band_ = band;
  return std::min(least, other_least);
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

[[gnu::flatten]] void Viterbi::TraceBack() {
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
  const int32_t first = Begin(before.band);
  const uint32_t count = End(before.band) - first;
  int32_t best = state;
  double least = INFINITY;
  const auto consider = [&](int32_t s) {
    if (uint32_t(s - first) >= count) return;
    const double cost = trail_costs_[before.offset + s - first];
    best = cost < least ? s : best;
    least = std::min(cost, least);
  };
  consider(state);
  ForEachBefore(state, consider);
  return best;
}

}  // namespace seqops::text::align
