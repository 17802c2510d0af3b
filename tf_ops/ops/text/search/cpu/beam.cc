#include "tf_ops/ops/text/search/cpu/beam.h"

#include <algorithm>
#include <tuple>

#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/limits.h"

namespace seqops::text::search {
namespace {

// Unless a search is thorough, its leaders share about this many extensions in
// a frame. That is every token for a date or a plate, and the likeliest few for
// a long pattern over word pieces.
constexpr int64_t kLeadersExtensions = 4096, kLeastLeadersTokens = 4;

// The score that a hypothesis brings to an extension, at most.
double Reach(const Hypothesis& hypothesis, TokenKind kind) {
  return hypothesis.was_total + hypothesis.prefix.outlook +
         hypothesis.prefix.rise[kind];
}

}  // namespace

Beam::Beam(const Settings& settings, int32_t blank)
    : settings_(settings),
      blank_(blank),
      scorer_(settings),
      pruner_(settings_, scorer_) {}

void Beam::Begin() {
  blank_was_ruled_out_ = false;
  Begin(settings_.pattern.rows() > 0 ? Reserve::kLikelyPlaces
                                     : Reserve::kNothing);
}

void Beam::BeginThoroughly() {
  Begin(blank_was_ruled_out_ ? Reserve::kEveryPlaceAndToken
                             : Reserve::kEveryPlace);
}

void Beam::Begin(Reserve reserve) {
  reserve_ = reserve;
  const int32_t leads_with = reserve == Reserve::kNothing
                                 ? Hypothesis::kNoToken
                                 : Hypothesis::kEveryToken;
  const Prefix empty = scorer_.Begin();
  const int32_t token = Hypothesis::kNoToken;
  beam_ = {{empty, Hypothesis::KeyOf(empty, token), /*future=*/0,
            /*in_blank=*/0,
            /*in_token=*/-INFINITY, /*total=*/0, 0, 0, token, kNoLink,
            /*is_kept=*/false, leads_with}};
  links_.clear();
  frames_ = 0;
  best_path_cost_ = {};
  BeginRewinding();
}

void Beam::AddFrames(const ctc::FrameProblem& problem, int64_t row,
                     const PastFrames& past) {
  Frame frame(problem.logits);
  for (int64_t t = 0, end = problem.frames.End(row); t < end; ++t) {
    if (IsInterrupted()) return;
    if (!problem.frames.Unmasked(row, t)) continue;
    frame.Read(row, t, end);
    best_path_cost_.Add(frame.odds());
    if (!best_path_cost_.finite()) beam_.clear();
    blank_was_ruled_out_ |= frame.Emission(blank_) == -INFINITY;
    const bool goes_on = !beam_.empty();
    if (goes_on) AddFrame(frame);
    ++frames_;
    if (goes_on && MayRewind()) WatchTheLead(frame, past);
  }
}

void Beam::AddFrame(Frame& frame) {
  old_size_ = beam_.size();
  is_indexed_ = false;
  TryLikeliest(frame, beam_[Stay(frame)]);
  // The likeliest token goes first, since it raises the floors for the others.
  const int first = scorer_.KindOf(frame.best_class());
  for (int i = first; i < first + kTokenKinds; ++i) {
    const TokenKind kind = TokenKind(i % kTokenKinds);
    ListTokens(frame, kind);
    if (!tokens_.empty()) ExtendAll(frame, kind);
  }
  for (size_t i = 0; i < old_size_; ++i) {
    beam_[i].total = LogAdd(beam_[i].in_blank, beam_[i].in_token);
  }
  KeepSurvivors();
}

int32_t Beam::Stay(const Frame& frame) {
  const double blank = frame.Emission(blank_);
  double best = -INFINITY, best_before = -INFINITY;
  std::array<double, kTokenKinds> reaches;
  reaches.fill(-INFINITY);
  int32_t strongest = 0;
  for (size_t i = 0; i < beam_.size(); ++i) {
    Hypothesis& h = beam_[i];
    if (h.score() > best_before) best_before = h.score(), strongest = i;
    h.was_in_blank = h.in_blank;
    h.was_total = h.total;
    h.in_blank = h.total + blank;
    if (h.token != Hypothesis::kNoToken) h.in_token += frame.Emission(h.token);
    h.total = std::max(h.in_blank, h.in_token);
    best = std::max(best, h.sure_score());
    for (int kind = 0; kind < kTokenKinds; ++kind) {
      reaches[kind] = std::max(reaches[kind], Reach(h, TokenKind(kind)));
    }
  }
  best_ = best;
  reaches_ = reaches;
  return strongest;
}

// If a new token is likeliest, staying scores poorly and would let nearly all
// tokens in. So that one extension is scored first.
void Beam::TryLikeliest(const Frame& frame, const Hypothesis& best) {
  const int32_t likeliest = frame.best_class();
  if (likeliest == blank_ || likeliest == best.token) return;
  Prefix prefix = best.prefix;
  if (!scorer_.Append(likeliest, prefix)) return;
  best_ = std::max(best_, best.was_total + prefix.outlook - prefix.promise);
}

void Beam::SharpenAll() {
  reaches_[kBreaks] = -INFINITY;
  for (size_t i = 0; i < old_size_; ++i) {
    if (!beam_[i].prefix.is_sharp) scorer_.Sharpen(beam_[i].prefix);
    reaches_[kBreaks] = std::max(reaches_[kBreaks], Reach(beam_[i], kBreaks));
  }
}

void Beam::ListTokens(Frame& frame, TokenKind kind) {
  tokens_.clear();
  sorted_tokens_ = 0;
  // In a large vocabulary, a loose reach would let thousands of tokens in.
  if (kind == kBreaks && settings_.tables.rich_tokens) SharpenAll();
  const bool has_leaders = reserve_ != Reserve::kNothing;
  if (reaches_[kind] == -INFINITY && !has_leaders) return;
  const double least =
      has_leaders ? -INFINITY : ThresholdFloor() - reaches_[kind];
  const auto add = [&](int32_t id) {
    const Token token = TokenOf(frame, id);
    if (token.hope >= least && token.emission > -INFINITY && id != blank_) {
      tokens_.push_back(token);
    }
  };
  for (const int32_t id : scorer_.RichTokens(kind)) add(id);
  const double gain = scorer_.LargestGain(kind);
  if (gain == -INFINITY) return;
  const int32_t best = frame.best_class();
  for (const int32_t id : frame.MostOfOthers() < least - gain
                              ? View<const int32_t>(&best, 1)
                              : frame.Above(least - gain)) {
    if (scorer_.KindOf(id) == kind && !scorer_.IsRich(id)) add(id);
  }
}

const Beam::Token& Beam::TokenOfRank(size_t rank) {
  if (rank == sorted_tokens_) {
    const auto first = tokens_.begin() + rank;
    sorted_tokens_ = std::min(4 * rank + 32, tokens_.size());
    const auto last = tokens_.begin() + sorted_tokens_;
    if (last != tokens_.end()) std::nth_element(first, last, tokens_.end());
    std::sort(first, last);
  }
  return tokens_[rank];
}

void Beam::ListParents(TokenKind kind) {
  const double least = ThresholdFloor() - TokenOfRank(0).hope;
  parents_.resize(old_size_);
  size_t count = 0;
  // No branch here depends on a score, since it could not be predicted.
  for (size_t i = 0; i < old_size_; ++i) {
    const Hypothesis& h = beam_[i];
    const bool leads = h.leads_with != Hypothesis::kNoToken;
    const double reach = leads ? INFINITY : Reach(h, kind);
    parents_[count] = {
        reach, leads ? INFINITY : h.was_total + h.prefix.outlook_off_trie,
        h.prefix.trie_bits, int32_t(i)};
    count += reach >= least;
  }
  parents_.resize(count);
  if (kind != kBreaks) return;
  count = 0;
  for (Parent parent : parents_) {
    Hypothesis& h = beam_[parent.index];
    if (!h.prefix.is_sharp && parent.reach < INFINITY) {
      scorer_.Sharpen(h.prefix);
      parent.reach = Reach(h, kind);
    }
    parents_[count] = parent;
    count += parent.reach >= least;
  }
  parents_.resize(count);
}

void Beam::ExtendAll(const Frame& frame, TokenKind kind) {
  ListParents(kind);
  if (parents_.empty()) return;
  if (!is_indexed_) {
    is_indexed_ = true;
    index_.Clear();
    for (size_t i = 0; i < old_size_; ++i) index_[beam_[i].key] = i;
    width_floor_ = -INFINITY;
    next_count_ = settings_.beam_width;
    RaiseWidthFloor();
  }

  const int64_t places =
      reserve_ == Reserve::kNothing
          ? 0
          : std::count_if(beam_.begin(), beam_.end(), [](const Hypothesis& h) {
              return h.leads_with == Hypothesis::kEveryToken;
            });
  size_t leaders_tokens = tokens_.size();
  if (places > 0) {
    ways_into_places_.Clear();
    if (reserve_ == Reserve::kLikelyPlaces) {
      leaders_tokens =
          std::max(kLeadersExtensions / places, kLeastLeadersTokens);
    }
  }
  size_t rank = 0;
  bool may_add = true;
  for (; may_add && rank < tokens_.size(); ++rank) {
    if (rank == leaders_tokens) EndLeading(kind);
    const Token token = TokenOfRank(rank);
    const double furthest = ExtendParents(token);
    may_add = !parents_.empty() && furthest + token.hope >= FloorForNew();
  }
  if (parents_.empty() || rank == tokens_.size()) return;
  // The other tokens can make no new hypothesis good enough for a full beam,
  // but may still add their paths to one that is in it.
  const Token tried = tokens_[rank - 1];
  tokens_.clear();
  for (size_t i = 0; i < old_size_; ++i) {
    const int32_t id = beam_[i].token;
    if (id == Hypothesis::kNoToken || scorer_.KindOf(id) != kind) continue;
    if (const Token token = TokenOf(frame, id); tried < token) {
      tokens_.push_back(token);
    }
  }
  std::sort(tokens_.begin(), tokens_.end());
  for (size_t i = 0; i < tokens_.size() && !parents_.empty(); ++i) {
    if (i == 0 || tokens_[i - 1] < tokens_[i]) ExtendParents(tokens_[i]);
  }
}

double Beam::ExtendParents(Token token) {
  const uint32_t bit = scorer_.BitOf(token.id);
  const double floor = FloorForKnown() - token.hope;
  double furthest = -INFINITY;
  size_t count = 0, chosen = 0;
  chosen_.resize(std::max(chosen_.size(), parents_.size()));
  for (const Parent parent : parents_) {
    const bool stays = parent.reach >= floor;
    const bool leaves_trie = bit & ~parent.trie_bits;
    furthest = std::max(furthest, parent.reach);
    chosen_[chosen] = count;
    chosen += stays & (!leaves_trie | (parent.reach_off_trie >= floor));
    parents_[count] = parent;
    count += stays;
  }
  parents_.resize(count);
  for (size_t i = 0; i < chosen; ++i) {
    const Parent& parent = parents_[chosen_[i]];
    Extend(parent.index, token, /*may_lead=*/parent.reach == INFINITY);
  }
  return furthest;
}

void Beam::Extend(int32_t parent_index, Token token, bool may_lead) {
  const Hypothesis& parent = beam_[parent_index];
  // Without a blank between them, two equal tokens are one.
  const double paths =
      (token.id == parent.token ? parent.was_in_blank : parent.was_total) +
      token.emission;
  if (paths == -INFINITY) return;
  bool leads = may_lead && (parent.leads_with == Hypothesis::kEveryToken ||
                            parent.leads_with == token.id);
  if (may_lead && !leads &&
      Reach(parent, scorer_.KindOf(token.id)) + token.hope < FloorForKnown())
    return;
  if (beam_.size() == kLargestIndex) throw std::bad_alloc();
  // It is made in its place, since a copy of fresh stores would stall.
  Hypothesis& h = beam_.emplace_back(parent);
  if (!scorer_.Append(token.id, h.prefix)) return beam_.pop_back();
  const double score = paths + h.prefix.outlook;
  leads = leads && OpensAPlace(parent_index, h.prefix);
  if (score < FloorForKnown() && !leads) return beam_.pop_back();
  h.key = Hypothesis::KeyOf(h.prefix, token.id);
  int32_t& index = index_[h.key];
  if (index != KeyIndex::kNone) {
    Hypothesis& known = beam_[index];
    known.in_token = LogAdd(known.in_token, paths);
    known.total = std::max(known.total, known.in_token);
    best_ = std::max(best_, known.sure_score());
    return beam_.pop_back();
  }
  if (score < FloorForNew() && !leads) return beam_.pop_back();
  best_ = std::max(best_, score - h.prefix.promise);
  index = beam_.size() - 1;
  h.future = Mix(scorer_.FutureOf(h.prefix), token.id);
  h.in_blank = -INFINITY;
  h.in_token = h.total = paths;
  h.token = token.id;
  h.leads_with = Hypothesis::kNoToken;
  scorer_.Prefetch(h.prefix);
  RaiseWidthFloor();
}

void Beam::EndLeading(TokenKind kind) {
  for (Parent& parent : parents_) {
    parent.reach = Reach(beam_[parent.index], kind);
  }
}

// A leader's two likeliest ways into a place are enough, since any next token
// differs from one of them.
bool Beam::OpensAPlace(int32_t parent, const Prefix& prefix) {
  if (reserve_ == Reserve::kEveryPlaceAndToken) return true;
  const uint64_t place =
      scorer_.PlaceOf(prefix, reserve_ == Reserve::kEveryPlace);
  int32_t& ways = ways_into_places_[Mix(place, parent)];
  ways = ways == KeyIndex::kNone ? 1 : ways + 1;
  return ways <= 2;
}

void Beam::RaiseWidthFloor() {
  if (beam_.size() < next_count_) return;
  width_floor_ = pruner_.LeastWithinWidth(beam_);
  next_count_ = beam_.size() + beam_.size() / 2 + 1;
}

void Beam::KeepSurvivors() {
  const View<const int32_t> survivors =
      pruner_.Choose(beam_, beam_.size() > old_size_, reserve_,
                     settings_.weights.beam_threshold + rewinding_.allowance);
  const int64_t count = survivors.size();
  for (int64_t k = count - 1; k >= 0 && size_t(survivors[k]) >= old_size_;
       --k) {
    if (links_.size() == kLargestIndex) throw std::bad_alloc();
    Hypothesis& h = beam_[survivors[k]];
    links_.push_back({h.link, h.token, frames_});
    h.link = links_.size() - 1;
  }
  // The last survivors fill the gaps, so that most need not move.
  for (int64_t i = 0, next = 0, last = count - 1; i < count; ++i) {
    if (survivors[next] == i) {
      ++next;
    } else {
      beam_[i] = beam_[survivors[last--]];
    }
  }
  beam_.resize(count);
}

const HostVector<Beam::Text>& Beam::End(const PastFrames& past) {
  if (MayRewind() && !beam_.empty()) RewindAfterAFall(past, MustEnd::kText);
  texts_.clear();
  index_.Clear();
  for (const Hypothesis& hypothesis : beam_) {
    Prefix ended = hypothesis.prefix;
    const std::optional<double> terms = scorer_.End(ended);
    if (!terms) continue;
    const double score = hypothesis.total + *terms - best_path_cost_.value();
    const Text own = {ended.text_hash, score, hypothesis.link, score,
                      *terms - ended.bonuses};
    int32_t& index = index_[ended.text_hash];
    if (index == KeyIndex::kNone) {
      index = texts_.size();
      texts_.push_back(own);
    } else {
      Text& text = texts_[index];
      const double sum = LogAdd(text.score, score);
      if (score > text.best_part) text = own;
      text.score = sum;
    }
  }
  const size_t count = std::min<size_t>(settings_.top_paths, texts_.size());
  std::partial_sort(texts_.begin(), texts_.begin() + count, texts_.end(),
                    [](const Text& a, const Text& b) {
                      return std::tie(a.score, b.link) >
                             std::tie(b.score, a.link);
                    });
  texts_.resize(count);
  return texts_;
}

const Hypothesis* Beam::Best() const {
  const auto best = std::max_element(
      beam_.begin(), beam_.end(), [](const Hypothesis& a, const Hypothesis& b) {
        return a.sure_score() < b.sure_score();
      });
  return best == beam_.end() ? nullptr : &*best;
}

HostVector<Beam::Link> Beam::PathTo(int32_t link) const {
  HostVector<Link> path;
  for (; link != kNoLink; link = links_[link].parent)
    path.push_back(links_[link]);
  std::reverse(path.begin(), path.end());
  return path;
}

}  // namespace seqops::text::search
