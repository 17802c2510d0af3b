// Extends the beam by a frame's tokens of each kind, the likeliest first, until
// one leaves every hypothesis too far behind with all that it could gain. In a
// confident frame no token is even tried.

#include <algorithm>
#include <cmath>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/search/cpu/beam.h"

namespace seqops::text::search {
namespace {

// Unless a search is thorough, its leaders share about this many extensions in
// a frame. That is every token for a date or a plate, and the likeliest few for
// a long pattern over word pieces.
constexpr int64_t kLeadersExtensions = 4096, kLeastLeadersTokens = 4;

}  // namespace

void Beam::ExtendAll(Frame& frame) {
  is_indexed_ = has_width_floor_ = false;
  TryLikeliest(frame);
  // The likeliest token goes first, since it raises the floors for the others.
  const int first = scorer_.KindOf(frame.best_class());
  for (int i = first; i < first + kTokenKinds; ++i) {
    const TokenKind kind = TokenKind(i % kTokenKinds);
    if (!scorer_.HasTokens(kind)) continue;
    ListTokens(frame, kind);
    if (tokens_.empty()) continue;
    ListParents(kind);
    if (!parents_.empty()) ExtendByTokens(kind);
  }
}

// If a new token is likeliest, staying scores poorly and would let nearly all
// tokens in. So that one extension is scored first.
void Beam::TryLikeliest(const Frame& frame) {
  const int32_t likeliest = frame.best_class();
  if (likeliest == blank_) return;
  const Hypothesis* best = beam_.data();
  double best_score = -INFINITY;
  for (const Hypothesis& h : beam_) {
    const double score = h.was_total + h.prefix.outlook;
    best = score > best_score ? &h : best;
    best_score = std::max(best_score, score);
  }
  if (likeliest == best->token) return;
  Prefix prefix = best->prefix;
  if (!scorer_.Append(likeliest, prefix)) return;
  best_ = std::max(best_, best->was_total + prefix.outlook - prefix.promise);
}

void Beam::SharpenAll() {
  reaches_[kBreaks] = -INFINITY;
  for (size_t i = 0; i < old_size_; ++i) {
    if (!beam_[i].prefix.is_sharp) scorer_.Sharpen(beam_[i].prefix);
    reaches_[kBreaks] = std::max(reaches_[kBreaks], beam_[i].Reach(kBreaks));
  }
}

void Beam::ListTokens(Frame& frame, TokenKind kind) {
  // In a large vocabulary, a loose reach would let thousands of tokens in.
  if (kind == kBreaks && settings_.tables.rich_tokens) SharpenAll();
  double least = -INFINITY;
  if (reserve_ == Reserve::kNothing) {
    least = reaches_[kind] > -INFINITY ? ThresholdFloor() - reaches_[kind]
                                       : INFINITY;
  }
  const HostVector<int32_t>& rich = scorer_.RichTokens(kind);
  View<const int32_t> plain = scorer_.FewTokens(kind);
  if (const double gain = scorer_.LargestGain(kind);
      plain.size() == 0 && gain > -INFINITY) {
    plain = frame.Above(least - gain);
  }
  tokens_.Reset(rich.size() + plain.size());
  sorted_tokens_ = 0;
  const auto add_if = [&](bool fits, int32_t id) {
    const Token token = TokenOf(frame, id);
    tokens_.AddIf(fits & (token.hope >= least) & (token.emission > -INFINITY) &
                      (id != blank_),
                  token);
  };
  for (const int32_t id : rich) add_if(true, id);
  for (const int32_t id : plain) {
    add_if((scorer_.KindOf(id) == kind) & !scorer_.IsRich(id), id);
  }
}

const Beam::Token& Beam::TokenOfRank(size_t rank) {
  if (rank == sorted_tokens_) {
    const auto first = tokens_.begin() + rank;
    sorted_tokens_ = std::min(4 * rank + 32, tokens_.size());
    const auto last = tokens_.begin() + sorted_tokens_;
    if (last != tokens_.end()) std::nth_element(first, last, tokens_.end());
    if (last - first > 1) std::sort(first, last);
  }
  return tokens_[rank];
}

void Beam::ListParents(TokenKind kind) {
  const double least = ThresholdFloor() - TokenOfRank(0).hope;
  parents_.Reset(old_size_);
  for (int32_t i = 0, size = old_size_; i < size; ++i) {
    const Hypothesis& h = beam_[i];
    const double reach = h.Reach(kind),
                 off_trie = h.was_total + h.prefix.outlook_off_trie;
    if (h.leads_with != Hypothesis::kNoToken) {
      parents_.AddIf(true, {{INFINITY, INFINITY}, h.prefix.trie_bits, i});
    } else {
      parents_.AddIf(
          reach >= least,
          {{reach, std::min(reach, off_trie)}, h.prefix.trie_bits, i});
    }
  }
  furthest_ = reserve_ != Reserve::kNothing ? INFINITY : reaches_[kind];
  if (kind == kBreaks) SharpenParents(least);
}

void Beam::SharpenParents(double least) {
  positions_.Reset(parents_.size());
  for (const Parent& parent : parents_) {
    positions_.AddIf(
        !beam_[parent.index].prefix.is_sharp & (parent.reach() < INFINITY),
        parent.index);
  }
  if (positions_.empty()) return;
  for (const int32_t i : positions_) scorer_.PrefetchWordEnd(beam_[i].prefix);
  for (const int32_t i : positions_) scorer_.Sharpen(beam_[i].prefix);
  for (Parent& parent : parents_) {
    if (parent.reach() == INFINITY) continue;
    parent.reaches[0] = beam_[parent.index].Reach(kBreaks);
  }
  DropParents(least);
}

void Beam::DropParents(double least) {
  double furthest = -INFINITY;
  parents_.Filter([&](const Parent& parent) {
    furthest = std::max(parent.reach(), furthest);
    return parent.reach() >= least;
  });
  furthest_ = furthest;
}

void Beam::ExtendByTokens(TokenKind kind) {
  if (!has_width_floor_) {
    has_width_floor_ = true;
    width_floor_ = -INFINITY;
    next_count_ = settings_.beam_width;
    if (beam_.size() >= next_count_) RaiseWidthFloor();
  }
  const size_t leaders_tokens = BeginLeading();
  for (size_t rank = 0; rank < tokens_.size(); ++rank) {
    if (rank == leaders_tokens) EndLeading(kind);
    const Token& token = TokenOfRank(rank);
    // This pays only if more tokens follow, so it is done at 4, 8, 16 and so
    // on.
    if (rank >= 4 && (rank & (rank - 1)) == 0) {
      DropParents(FloorForKnown() - token.hope);
    }
    if (!ExtendParents(token)) return;
    if (rank + 1 < tokens_.size() && furthest_ + token.hope < FloorForNew()) {
      return ExtendToKnown(token);
    }
  }
}

// The tokens after `tried` can make no new hypothesis good enough for a full
// beam, but may still add their paths to one that is in it.
void Beam::ExtendToKnown(Token tried) {
  last_tokens_.Clear();
  for (size_t i = 0; i < old_size_; ++i) {
    last_tokens_.Add(Mix(0, beam_[i].token));
  }
  tokens_.Filter([&](const Token& token) {
    return tried < token && last_tokens_.Find(Mix(0, token.id)) >= 0;
  });
  std::sort(tokens_.begin(), tokens_.end());
  for (const Token& token : tokens_) {
    if (!ExtendParents(token)) return;
  }
}

[[gnu::flatten]] bool Beam::ExtendParents(const Token& token) {
  const double floor = FloorForKnown() - token.hope;
  if (furthest_ < floor) return false;
  const uint32_t bit = scorer_.BitOf(token.id);
  positions_.Reset(parents_.size());
  for (const Parent& parent : parents_) {
    const bool leaves_trie = bit & ~parent.trie_bits;
    positions_.AddIf(parent.reaches[leaves_trie] >= floor, parent.index);
  }
  if (positions_.empty()) return true;
  if (beam_.size() + positions_.size() > kLargestIndex) throw std::bad_alloc();
  if (!is_indexed_) index_.Assign(beam_, &Hypothesis::key);
  is_indexed_ = true;
  for (const int32_t parent : positions_) Extend(parent, token);
  return true;
}

void Beam::Extend(int32_t parent_index, const Token& token) {
  const Hypothesis& parent = beam_[parent_index];
  // Without a blank between them, two equal tokens are one.
  const double paths =
      (token.id == parent.token ? parent.was_in_blank : parent.was_total) +
      token.emission;
  if (paths == -INFINITY) return;
  bool leads = false;
  if (is_leading_ && parent.leads_with != Hypothesis::kNoToken) {
    leads = parent.leads_with == Hypothesis::kEveryToken ||
            parent.leads_with == token.id;
    const double reach = parent.Reach(scorer_.KindOf(token.id));
    if (!leads && reach + token.hope < FloorForKnown()) return;
  }
  // It is made in its place, since a copy of fresh stores would stall.
  Hypothesis& h = beam_.emplace_back(parent);
  if (!scorer_.Append(token.id, h.prefix)) return beam_.pop_back();
  const double score = paths + h.prefix.outlook;
  leads = leads && OpensAPlace(parent_index, h.prefix);
  if (score < FloorForKnown() && !leads) return beam_.pop_back();
  h.key = Hypothesis::KeyOf(h.prefix, token.id);
  if (const int32_t index = index_.Find(h.key); index >= 0) {
    Hypothesis& known = beam_[index];
    known.in_token = LogAdd(known.in_token, paths);
    known.total = std::max(known.total, known.in_token);
    best_ = std::max(best_, known.sure_score());
    return beam_.pop_back();
  }
  if (score < FloorForNew() && !leads) return beam_.pop_back();
  best_ = std::max(best_, score - h.prefix.promise);
  index_.Add(h.key);
  h.future = scorer_.FutureOf(h.prefix, token.id);
  h.in_blank = -INFINITY;
  h.in_token = h.total = paths;
  h.token = token.id;
  h.leads_with = Hypothesis::kNoToken;
  if (beam_.size() >= next_count_) RaiseWidthFloor();
}

size_t Beam::BeginLeading() {
  is_leading_ = reserve_ != Reserve::kNothing;
  if (!is_leading_) return tokens_.size();
  ways_into_places_.Clear();
  const int64_t places =
      std::count_if(beam_.begin(), beam_.end(), [](const Hypothesis& h) {
        return h.leads_with == Hypothesis::kEveryToken;
      });
  if (places == 0 || reserve_ != Reserve::kLikelyPlaces) return tokens_.size();
  return std::max(kLeadersExtensions / places, kLeastLeadersTokens);
}

void Beam::EndLeading(TokenKind kind) {
  is_leading_ = false;
  for (Parent& parent : parents_) {
    const double reach = beam_[parent.index].Reach(kind);
    parent.reaches = {reach, std::min(reach, parent.reaches[1])};
  }
  DropParents(-INFINITY);
}

// A leader's two likeliest ways into a place are enough, since any next token
// differs from one of them.
bool Beam::OpensAPlace(int32_t parent, const Prefix& prefix) {
  if (reserve_ == Reserve::kEveryPlaceAndToken) return true;
  const uint64_t place =
      scorer_.PlaceOf(prefix, reserve_ == Reserve::kEveryPlace);
  int32_t& ways = ways_into_places_[Mix(place, parent)];
  ways = ways == KeyMap::kNone ? 1 : ways + 1;
  return ways <= 2;
}

void Beam::RaiseWidthFloor() {
  width_floor_ = pruner_.LeastWithinWidth(beam_);
  next_count_ = beam_.size() + beam_.size() / 2 + 1;
}

}  // namespace seqops::text::search
