#include "tf_ops/ops/text/search/cpu/pruner.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace seqops::text::search {
namespace {

// Reserve::kEveryPlace follows at most this many unfinished words of a lexicon.
constexpr int64_t kMostUnfinishedWords = 1024;

// Better scores first. Ties go to the earlier hypothesis.
auto ByScore(const HostVector<Hypothesis>& beam) {
  return [&beam](int32_t a, int32_t b) {
    return std::tuple(beam[a].score(), b) > std::tuple(beam[b].score(), a);
  };
}

}  // namespace

View<const int32_t> Pruner::Choose(HostVector<Hypothesis>& beam, bool has_new,
                                   Reserve reserve, double threshold) {
  double best = -INFINITY;
  for (Hypothesis& hypothesis : beam) {
    hypothesis.is_kept = false;
    hypothesis.leads_with = Hypothesis::kNoToken;
    best = std::max(best, hypothesis.sure_score());
  }
  if (reserve != Reserve::kNothing) KeepLeaders(beam, reserve);
  if (settings_.has_lexicon && settings_.beam_width > 1) KeepAWholeWord(beam);
  const double floor = best - threshold;
  survivors_.resize(beam.size());
  size_t count = 0;
  for (size_t i = 0; i < beam.size(); ++i) {
    survivors_[count] = i;
    count += (beam[i].is_kept | (beam[i].score() >= floor)) &
             (beam[i].total > -INFINITY);
  }
  survivors_.resize(count);
  const auto too_wide = [&] {
    return int64_t(survivors_.size()) > settings_.beam_width;
  };
  if (has_new && (threshold < INFINITY || too_wide())) DropOutdone(beam);
  if (too_wide()) CutToWidth(beam, reserve);
  return {survivors_.data(), int64_t(survivors_.size())};
}

double Pruner::LeastWithinWidth(const HostVector<Hypothesis>& beam) {
  scores_.clear();
  for (const Hypothesis& hypothesis : beam)
    scores_.push_back(hypothesis.sure_score());
  return ScoreOfRank(settings_.beam_width - 1);
}

// The frames may stop within a word. This keeps the best text that could end
// there, so that such a row needs no second search.
void Pruner::KeepAWholeWord(HostVector<Hypothesis>& beam) const {
  Hypothesis* best = nullptr;
  for (Hypothesis& hypothesis : beam) {
    if ((!best || hypothesis.score() > best->score()) &&
        scorer_.MayEndWord(hypothesis.prefix)) {
      best = &hypothesis;
    }
  }
  if (best) best->is_kept = true;
}

// The best hypothesis in a place leads there, and can be followed by any token
// but its own last one. That token can follow one of two more leaders: the best
// with another last token, and the best that is in a blank. Where the blank is
// ruled out a path has to stay in its token, so the best that is in each token
// is needed too. No place that the frames can reach is then lost.
void Pruner::KeepLeaders(HostVector<Hypothesis>& beam, Reserve reserve) {
  const bool everywhere = reserve >= Reserve::kEveryPlace;
  order_.resize(beam.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::sort(order_.begin(), order_.end(), ByScore(beam));
  index_.Clear();
  int64_t room = everywhere ? kMostUnfinishedWords : settings_.beam_width;
  for (const int32_t i : order_) {
    Hypothesis& hypothesis = beam[i];
    if (hypothesis.total == -INFINITY) break;
    const Prefix& prefix = hypothesis.prefix;
    const uint64_t place = scorer_.PlaceOf(prefix, /*in_lexicon=*/everywhere);
    // Gives a role in this place to the first hypothesis that asks for it.
    enum Role { kBest = -1, kOtherToken = -2, kInBlank = -3 };
    const auto claim = [&](int32_t role) {
      int32_t& holder = index_[Mix(place, role)];
      if (holder == KeyIndex::kNone) holder = i;
      return holder == i;
    };
    const int32_t best = index_[Mix(place, kBest)];
    if (best == KeyIndex::kNone) {
      const bool in_word =
          settings_.has_lexicon && prefix.node != Prefix::kBetweenWords;
      if ((in_word || !everywhere) && --room < 0) continue;
      claim(kBest);
      if (hypothesis.in_blank > -INFINITY) claim(kInBlank);
      hypothesis.leads_with = Hypothesis::kEveryToken;
    } else {
      const int32_t last = beam[best].token;
      const bool other_token = last != hypothesis.token && claim(kOtherToken);
      const bool in_blank = hypothesis.in_blank > -INFINITY && claim(kInBlank);
      if (other_token || in_blank) hypothesis.leads_with = last;
    }
    hypothesis.is_kept = hypothesis.leads_with != Hypothesis::kNoToken;
    hypothesis.is_kept |= reserve == Reserve::kEveryPlaceAndToken &&
                          hypothesis.in_token > -INFINITY &&
                          claim(hypothesis.token);
  }
}

// Rivals have the same future, and end alike, so they are also alike in time.
// One that top_paths rivals outdo will stay behind them, so it is dropped.
// Otherwise a long row's beam would fill with mixtures of its old doubts.
void Pruner::DropOutdone(const HostVector<Hypothesis>& beam) {
  index_.Clear();
  next_rival_.resize(beam.size());
  first_rival_.resize(beam.size());
  bool has_rivals = false;
  for (const int32_t i : survivors_) {
    int32_t& first = index_[beam[i].future];
    if (first == KeyIndex::kNone) {
      first = i;
      next_rival_[i] = KeyIndex::kNone;
    } else {
      next_rival_[i] = next_rival_[first];
      next_rival_[first] = i;
      has_rivals = true;
    }
    first_rival_[i] = first;
  }
  if (!has_rivals) return;
  const auto is_outdone = [&](int32_t i) {
    const Hypothesis& mine = beam[i];
    int64_t better = 0;
    for (int32_t r = first_rival_[i]; r != KeyIndex::kNone;
         r = next_rival_[r]) {
      const double lead = beam[r].prefix.outlook - mine.prefix.outlook;
      better += ByScore(beam)(r, i) && beam[r].in_blank + lead >= mine.in_blank;
      if (better == settings_.top_paths) return !mine.is_kept;
    }
    return false;
  };
  survivors_.erase(
      std::remove_if(survivors_.begin(), survivors_.end(), is_outdone),
      survivors_.end());
}

void Pruner::CutToWidth(const HostVector<Hypothesis>& beam, Reserve reserve) {
  scores_.clear();
  for (const int32_t i : survivors_) {
    if (!beam[i].is_kept) scores_.push_back(beam[i].sure_score());
  }
  // A reserve does not count towards the width.
  const int64_t kept =
      reserve != Reserve::kNothing ? 0 : survivors_.size() - scores_.size();
  const int64_t room = settings_.beam_width - kept;
  if (int64_t(scores_.size()) <= room) return;
  const double least = ScoreOfRank(room - 1);
  int64_t ties = std::count(scores_.begin(), scores_.begin() + room, least);
  size_t count = 0;
  order_.clear();
  for (const int32_t i : survivors_) {
    const double score = beam[i].sure_score();
    if (beam[i].is_kept || score > least || (score == least && ties-- > 0)) {
      survivors_[count++] = i;
    } else if (beam[i].score() > least) {
      order_.push_back(i);
    }
  }
  survivors_.resize(count);
  if (order_.empty()) return;
  // Those that need their promise to get in have a width of their own.
  const auto last =
      order_.begin() + std::min<int64_t>(order_.size(), settings_.beam_width);
  std::nth_element(order_.begin(), last, order_.end(), ByScore(beam));
  survivors_.insert(survivors_.end(), order_.begin(), last);
  std::sort(survivors_.begin(), survivors_.end());
}

// A quickselect whose passes have no branch that depends on a score. It is
// three times as fast as std::nth_element, whose branches cannot be predicted.
double Pruner::ScoreOfRank(int64_t rank) {
  double *begin = scores_.data(), *end = begin + scores_.size();
  double* const wanted = begin + rank;
  const auto partition = [](double* first, double* last, auto goes_first) {
    for (double* next = first; next < last; ++next) {
      const double score = *next;
      *next = *first;
      *first = score;
      first += goes_first(score);
    }
    return first;
  };
  for (uint64_t round = 0;; ++round) {
    const double pivot = begin[Mix(round, 0) % (end - begin)];
    double* const equal =
        partition(begin, end, [&](double score) { return score > pivot; });
    if (wanted < equal) {
      end = equal;
      continue;
    }
    begin =
        partition(equal, end, [&](double score) { return !(score < pivot); });
    if (wanted < begin) return pivot;
  }
}

}  // namespace seqops::text::search
