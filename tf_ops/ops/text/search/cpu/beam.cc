#include "tf_ops/ops/text/search/cpu/beam.h"

#include <algorithm>
#include <tuple>

#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/limits.h"

namespace seqops::text::search {

Beam::Beam(const Settings& settings, int32_t blank)
    : settings_(settings),
      blank_(blank),
      scorer_(settings),
      pruner_(settings_, scorer_) {
  // This spares the call for one sentence nearly all growing.
  beam_.reserve(256);
  links_.reserve(2048);
}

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
  Hypothesis first = {};
  first.prefix = scorer_.Begin();
  first.token = Hypothesis::kNoToken;
  first.key = Hypothesis::KeyOf(first.prefix, first.token);
  first.in_token = -INFINITY;
  first.link = kNoLink;
  first.leads_with = reserve == Reserve::kNothing ? Hypothesis::kNoToken
                                                  : Hypothesis::kEveryToken;
  beam_.assign(1, first);
  links_.clear();
  frames_ = 0;
  best_path_cost_ = {};
  BeginRewinding();
}

void Beam::AddFrames(const ctc::FrameProblem& problem, int64_t row,
                     Frame& frame, const PastFrames& past) {
  int64_t end = problem.frames.End(row);
  // The frame would read masked padding too.
  while (end > 0 && !problem.frames.Unmasked(row, end - 1)) --end;
  for (int64_t t = 0; t < end; ++t) {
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
  Stay(frame);
  ExtendAll(frame);
  KeepSurvivors(Settle());
}

void Beam::Stay(const Frame& frame) {
  const double blank = frame.Emission(blank_);
  double best = -INFINITY;
  std::array<double, kTokenKinds> reaches;
  reaches.fill(-INFINITY);
  for (Hypothesis& h : beam_) {
    h.was_in_blank = h.in_blank;
    h.was_total = h.total;
#pragma GCC unroll kTokenKinds
    for (int kind = 0; kind < kTokenKinds; ++kind) {
      reaches[kind] = std::max(h.Reach(TokenKind(kind)), reaches[kind]);
    }
    h.in_blank = h.total + blank;
    if (h.token != Hypothesis::kNoToken) h.in_token += frame.Emission(h.token);
    h.total = std::max(h.in_blank, h.in_token);
    best = std::max(h.sure_score(), best);
  }
  best_ = best;
  reaches_ = reaches;
}

double Beam::Settle() {
  double best = -INFINITY;
  // A new hypothesis has no paths in a blank.
  const Hypothesis* const first_new = beam_.data() + old_size_;
  for (Hypothesis& h : beam_) {
    if (&h < first_new) h.total = LogAdd(h.in_blank, h.in_token);
    best = std::max(h.sure_score(), best);
  }
  return best;
}

void Beam::KeepSurvivors(double best) {
  const bool has_new = beam_.size() > old_size_;
  const size_t count =
      pruner_.Choose(beam_, best, has_new, reserve_,
                     settings_.weights.beam_threshold + rewinding_.allowance);
  if (has_new) {
    ListSurvivors(old_size_);
    if (links_.size() + positions_.size() > kLargestIndex) {
      throw std::bad_alloc();
    }
    for (const int32_t i : positions_) {
      links_.emplace_back() = {beam_[i].link, beam_[i].token, frames_};
      beam_[i].link = links_.size() - 1;
    }
  }
  if (count == beam_.size()) return;
  // The last survivors fill the gaps, so that most need not move.
  ListSurvivors(count);
  gaps_.Reset(count);
  for (size_t i = 0; i < count; ++i) gaps_.AddIf(!beam_[i].survives, i);
  for (size_t k = 0; k < gaps_.size(); ++k) {
    beam_[gaps_[k]] = beam_[positions_[k]];
  }
  beam_.resize(count);
}

void Beam::ListSurvivors(int32_t first) {
  positions_.Reset(beam_.size());
  for (int32_t i = beam_.size() - 1; i >= first; --i) {
    positions_.AddIf(beam_[i].survives, i);
  }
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
    const size_t index = index_.FindOrAdd(ended.text_hash);
    if (index == texts_.size()) {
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
