#include "tf_ops/ops/text/search/cpu/pruner.h"

#include <algorithm>
#include <numeric>

namespace seqops::text::search {
namespace {

// Reserve::kEveryPlace follows at most this many unfinished words of a lexicon.
constexpr int64_t kMostUnfinishedWords = 1024;

// Better scores first. Ties go to the earlier hypothesis.
auto ByScore(const HostVector<Hypothesis>& beam) {
  return [&beam](int32_t a, int32_t b) {
    const double lead = beam[a].score() - beam[b].score();
    return (lead > 0) | (!(lead < 0) & (a < b));
  };
}

}  // namespace

int64_t Pruner::Choose(HostVector<Hypothesis>& beam, double best, bool has_new,
                       Reserve reserve, double threshold) {
  if (reserve != Reserve::kNothing || settings_.has_lexicon) {
    for (Hypothesis& hypothesis : beam) {
      hypothesis.is_kept = false;
      hypothesis.leads_with = Hypothesis::kNoToken;
    }
  }
  if (reserve != Reserve::kNothing) KeepLeaders(beam, reserve);
  if (settings_.has_lexicon && settings_.beam_width > 1) KeepAWholeWord(beam);
  const double floor = best - threshold;
  int64_t count = 0;
  for (Hypothesis& h : beam) {
    h.survives = (h.is_kept | (h.score() >= floor)) & (h.total > -INFINITY);
    count += h.survives;
  }
  const auto too_wide = [&] { return count > settings_.beam_width; };
  if (has_new && (threshold < INFINITY || too_wide())) {
    count -= DropOutdone(beam);
  }
  if (too_wide()) count -= CutToWidth(beam, reserve);
  return count;
}

double Pruner::LeastWithinWidth(const HostVector<Hypothesis>& beam) {
  scores_.Reset(beam.size());
  for (const Hypothesis& h : beam) scores_.AddIf(true, h.sure_score());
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
  positions_.Reset(beam.size());
  for (size_t i = 0; i < beam.size(); ++i) {
    positions_.AddIf(beam[i].total > -INFINITY, i);
  }
  std::sort(positions_.begin(), positions_.end(), ByScore(beam));
  roles_.Clear();
  int64_t room = everywhere ? kMostUnfinishedWords : settings_.beam_width;
  for (const int32_t i : positions_) {
    Hypothesis& hypothesis = beam[i];
    const Prefix& prefix = hypothesis.prefix;
    const uint64_t place = scorer_.PlaceOf(prefix, /*in_lexicon=*/everywhere);
    // Gives a role in this place to the first hypothesis that asks for it.
    enum Role { kBest = -1, kOtherToken = -2, kInBlank = -3 };
    const auto claim = [&](int32_t role) {
      int32_t& holder = roles_[Mix(place, role)];
      if (holder == KeyMap::kNone) holder = i;
      return holder == i;
    };
    const int32_t best = roles_[Mix(place, kBest)];
    if (best == KeyMap::kNone) {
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
int64_t Pruner::DropOutdone(HostVector<Hypothesis>& beam) {
  futures_.Assign(beam, &Hypothesis::future);
  positions_.Reset(beam.size());
  for (int32_t i = 0, size = beam.size(); i < size; ++i) {
    positions_.AddIf(futures_.MayRepeat(i), i);
  }
  int64_t dropped = 0;
  const auto judge = [&](int32_t i) {
    if (!beam[i].survives || beam[i].is_kept) return;
    beam[i].survives = !IsOutdone(beam, i);
    dropped += !beam[i].survives;
  };
  for (const int32_t i : positions_) {
    const int32_t rival = futures_.Before(i);
    if (rival < 0) continue;
    judge(i);
    if (futures_.Before(rival) < 0) judge(rival);  // The first is not listed.
  }
  return dropped;
}

bool Pruner::IsOutdone(const HostVector<Hypothesis>& beam,
                       int32_t position) const {
  const Hypothesis& mine = beam[position];
  int64_t better = 0;
  for (int32_t r = futures_.Find(mine.future);
       (r >= 0) & (better < settings_.top_paths); r = futures_.Before(r)) {
    const double lead = beam[r].prefix.outlook - mine.prefix.outlook;
    better +=
        ByScore(beam)(r, position) & (beam[r].in_blank + lead >= mine.in_blank);
  }
  return better == settings_.top_paths;
}

int64_t Pruner::CutToWidth(HostVector<Hypothesis>& beam, Reserve reserve) {
  scores_.Reset(beam.size());
  int64_t room = settings_.beam_width;
  for (const Hypothesis& h : beam) {
    scores_.AddIf(h.survives & !h.is_kept, h.sure_score());
    // A reserve does not count towards the width.
    room -= h.survives & h.is_kept & (reserve == Reserve::kNothing);
  }
  if (int64_t(scores_.size()) <= room) return 0;
  const double least = ScoreOfRank(room - 1);
  int64_t ties = std::count(scores_.begin(), scores_.begin() + room, least);
  positions_.Reset(beam.size());
  int32_t position = 0;
  for (Hypothesis& h : beam) {
    const bool competes = h.survives & !h.is_kept;
    bool loses = competes & (h.sure_score() < least);
    if (h.sure_score() == least && competes) loses = ties-- <= 0;
    h.survives &= !loses;
    positions_.AddIf(loses & (h.score() > least), position++);
  }
  // Those that need their promise to get in have a width of their own.
  const int64_t promised =
      std::min<int64_t>(positions_.size(), settings_.beam_width);
  std::nth_element(positions_.begin(), positions_.begin() + promised,
                   positions_.end(), ByScore(beam));
  for (int64_t k = 0; k < promised; ++k) beam[positions_[k]].survives = true;
  return scores_.size() - room - promised;
}

// A quickselect whose passes have no branch that depends on a score. It is
// three times as fast as std::nth_element, whose branches cannot be predicted.
double Pruner::ScoreOfRank(int64_t rank) {
  double *begin = scores_.begin(), *end = scores_.end();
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
    if (wanted + 1 == end) {
      return std::accumulate(begin, end, *begin,
                             [](double a, double b) { return std::min(a, b); });
    }
    const double pivot = begin[Mix(round, 0) % (end - begin)];
    double* const rest =
        partition(begin, end, [&](double score) { return score > pivot; });
    if (wanted < rest) {
      end = rest;
    } else if (rest > begin) {
      begin = rest;
    } else {  // The pivot is the best, so only its equals can go first.
      begin =
          partition(begin, end, [&](double score) { return !(score < pivot); });
      if (wanted < begin) return pivot;
    }
  }
}

}  // namespace seqops::text::search
