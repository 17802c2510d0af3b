#include "tf_ops/ops/text/transducer_stream/cpu/histories.h"

#include <algorithm>

namespace seqops::text::transducer_stream::hand_out {
namespace {

// After so many frames, a predictor has all but forgotten a doubtful word, and
// so the lead no longer changes over it.
constexpr int64_t kPatience = 100;
// If a hypothesis holds more tokens than this, those that cannot take over the
// leader's old words are given up.
constexpr int32_t kMostHeld = 512;

// Returns how many tokens, at the same times, two hypotheses begin with.
int32_t CommonTokens(const History& a, const History& b) {
  int32_t count = 0;
  while (count < std::min(a.size(), b.size()) &&
         a.tokens[count] == b.tokens[count] &&
         a.times[count].start == b.times[count].start &&
         a.times[count].end == b.times[count].end) {
    ++count;
  }
  return count;
}

template <typename T>
void ReplaceStart(int32_t count, const HostVector<T>& source, int32_t new_count,
                  HostVector<T>& values) {
  values.erase(values.begin(), values.begin() + count);
  values.insert(values.begin(), source.begin(), source.begin() + new_count);
}

}  // namespace

Histories::Histories(const Problem& problem)
    : problem_(problem), all_(problem.slots) {
  for (int64_t slot = 0; slot < problem.slots; ++slot) {
    if (!IsPossible(problem.scores[slot])) continue;
    History& history = all_[slot];
    history.score = problem.scores[slot];
    const View<const int32_t> tokens = problem.Column(slot, 0);
    for (int64_t i = 0; i < tokens.size() && tokens[i] >= 0; ++i) {
      history.tokens.push_back(tokens[i]);
      history.times.push_back({problem.Column(slot, 1)[i],
                               problem.Column(slot, 2)[i],
                               BitCast<float>(problem.Column(slot, 3)[i])});
    }
  }
}

stream::Cut Histories::Settle(int64_t slot, stream::Cut done) {
  const History& leader = all_[slot];
  bool holds_too_many = false;
  for (History& history : all_) {
    holds_too_many |= history.size() > kMostHeld;
    // It could grow for good while the leader hears nothing.
    if (history.size() - leader.size() > kMostHeld) history = {};
  }
  const stream::Cut shared = LastCut(leader, SharedTokens(leader), done);

  const int64_t now = *(*problem_.call)[kElapsed.in()].As<const int32_t>();
  const auto is_old = [&](const auto& time) {
    return time.start <= now - kPatience;
  };
  const int32_t old_tokens =
      std::find_if_not(leader.times.begin(), leader.times.end(), is_old) -
      leader.times.begin();
  const stream::Cut cut = LastCut(leader, old_tokens, done);
  if (cut.end <= shared.end) return shared;

  HostVector<int32_t> places;
  for (const History& history : all_) {
    places.push_back(PlaceOf(leader, cut.end, history));
    if (places.back() < 0 && IsPossible(history.score) && !holds_too_many)
      return shared;
  }
  for (int64_t i = 0; i < problem_.slots; ++i) {
    if (i == slot) continue;
    if (places[i] < 0) {
      all_[i] = {};
    } else {
      ReplaceStart(places[i], leader.tokens, cut.end, all_[i].tokens);
      ReplaceStart(places[i], leader.times, cut.end, all_[i].times);
    }
  }
  return cut;
}

void Histories::DropFirstTokens(int32_t count) {
  for (History& history : all_) {
    const int32_t own = std::min(count, history.size());
    history.tokens.erase(history.tokens.begin(), history.tokens.begin() + own);
    history.times.erase(history.times.begin(), history.times.begin() + own);
  }
}

stream::Cut Histories::LastCut(const History& leader, int32_t count,
                               stream::Cut done) const {
  return stream::LastCut(problem_.wording,
                         (*problem_.call)[stream::kLongestWord],
                         ViewOf(leader.tokens).Slice(0, count), done);
}

int32_t Histories::SharedTokens(const History& leader) const {
  int32_t count = leader.size();
  for (const History& history : all_) {
    if (IsPossible(history.score))
      count = std::min(count, CommonTokens(leader, history));
  }
  return count;
}

// A word may end at the cut only because of the token after it, so that has to
// match too.
int32_t Histories::PlaceOf(const History& leader, int32_t cut,
                           const History& other) const {
  const int32_t end = std::min(cut + 1, leader.size());
  if (CommonTokens(leader, other) >= end) return cut;
  if (!(*problem_.call)[kMaySplice]) return -1;
  for (int32_t place = 1; place + end - cut <= other.size(); ++place) {
    if (other.times[place - 1].start == leader.times[cut - 1].start &&
        std::equal(leader.tokens.begin() + cut - 1, leader.tokens.begin() + end,
                   other.tokens.begin() + place - 1)) {
      return place;
    }
  }
  return -1;
}

}  // namespace seqops::text::transducer_stream::hand_out
