// Puts a search aside between the chunks of a stream. What follows from the
// tables is not saved, but found again.

#include <algorithm>
#include <cmath>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/search/cpu/beam.h"

namespace seqops::text::search {

void Beam::DropBehind(double margin) {
  if (beam_.empty()) return;
  const double floor = Best()->sure_score() - margin;
  const auto is_behind = [&](const Hypothesis& h) { return h.score() < floor; };
  beam_.erase(std::remove_if(beam_.begin(), beam_.end(), is_behind),
              beam_.end());
}

template <typename Visit>
void Beam::ForEachHypothesis(Visit visit) {
  for (auto* beam : {&beam_, &rewinding_.older.beam, &rewinding_.newer.beam}) {
    std::for_each(beam->begin(), beam->end(), visit);
  }
}

int32_t Beam::DropDeadLinks() {
  HostVector<int32_t> users(links_.size()), renumbered(links_.size());
  int32_t hypotheses = 0;
  ForEachHypothesis([&](const Hypothesis& h) {
    ++hypotheses;
    if (h.link != kNoLink) ++users[h.link];
  });
  for (size_t i = links_.size(); i-- > 0;) {
    if (links_[i].parent != kNoLink) users[links_[i].parent] += users[i];
  }
  const auto renumber = [&](int32_t& link) {
    link = link == kNoLink ? link : renumbered[link];
  };
  int32_t count = 0, shared = 0;
  for (size_t i = 0; i < links_.size(); ++i) {
    if (users[i] == 0) continue;
    shared += users[i] == hypotheses;
    renumbered[i] = count;
    links_[count] = links_[i];
    renumber(links_[count++].parent);
  }
  links_.resize(count);
  ForEachHypothesis([&](Hypothesis& h) { renumber(h.link); });
  return shared;
}

void Beam::DropFirstLinks(int32_t count) {
  links_.erase(links_.begin(), links_.begin() + count);
  for (Link& link : links_) link.parent -= count;
  ForEachHypothesis([&](Hypothesis& h) { h.link -= count; });
}

void Beam::Save(CellWriter& cells) const {
  cells.Put(frames_, int32_t{blank_was_ruled_out_}, best_path_cost_);
  scorer_.Save(cells);
  cells.PutCount(links_.size());
  cells.PutAll(links());
  Save(beam_, cells);
  if (!MayRewind()) return;
  const auto& [older, newer, allowance, covered, letters, last_class] =
      rewinding_;
  for (const Checkpoint* checkpoint : {&older, &newer}) {
    cells.Put(checkpoint->frames, checkpoint->peak);
    Save(checkpoint->beam, cells);
  }
  cells.Put(allowance, covered, letters, last_class);
}

void Beam::Save(const HostVector<Hypothesis>& beam, CellWriter& cells) const {
  cells.PutCount(beam.size());
  for (const Hypothesis& h : beam) {
    scorer_.SavePrefix(h.prefix, cells);
    cells.Put(h.in_blank, h.in_token, h.token, h.link, h.leads_with);
  }
}

void Beam::Load(CellReader& cells) {
  const int64_t classes = settings_.vocabulary.classes();
  Begin();
  frames_ = cells.Index(kLargestIndex);
  blank_was_ruled_out_ = cells.Index(2);
  best_path_cost_ = cells.Get<ctc::BestPathCost>();
  cells.Require(std::isfinite(best_path_cost_.value()));
  scorer_.Load(cells);
  links_.resize(cells.Count());
  for (size_t i = 0; i < links_.size(); ++i) {
    links_[i] = {cells.Index(i, kNoLink), cells.Index(classes),
                 cells.Index(frames_, i > 0 ? links_[i - 1].frame : 0)};
  }
  beam_ = LoadHypotheses(cells, frames_);
  if (!MayRewind()) return;
  auto& [older, newer, allowance, covered, letters, last_class] = rewinding_;
  int32_t least = 0;
  for (Checkpoint* checkpoint : {&older, &newer}) {
    least = checkpoint->frames = cells.Index(frames_ + 1, least);
    checkpoint->peak = cells.Score();
    checkpoint->beam = LoadHypotheses(cells, checkpoint->frames);
  }
  allowance = cells.Score();
  covered = cells.Score();
  letters = cells.Index(kLongestEntry);
  last_class = cells.Index(classes);
}

HostVector<Hypothesis> Beam::LoadHypotheses(CellReader& cells, int32_t frames) {
  const int64_t classes = settings_.vocabulary.classes();
  HostVector<Hypothesis> beam;
  for (int64_t left = cells.Count(); left > 0 && cells.ok(); --left) {
    Hypothesis h = {};
    h.prefix = scorer_.LoadPrefix(cells);
    h.in_blank = cells.Score(/*may_be_impossible=*/true);
    h.in_token = cells.Score(/*may_be_impossible=*/true);
    h.total = LogAdd(h.in_blank, h.in_token);
    h.token = cells.Index(classes, Hypothesis::kNoToken);
    h.link = cells.Index(links_.size(), kNoLink);
    h.leads_with = cells.Index(classes, Hypothesis::kEveryToken);
    // Going back to these frames must not drop its link.
    const bool is_older = h.link == kNoLink || links_[h.link].frame < frames;
    if (!cells.Require(std::isfinite(h.total) && is_older)) break;
    h.key = Hypothesis::KeyOf(h.prefix, h.token);
    h.future = scorer_.FutureOf(h.prefix, h.token);
    beam.push_back(h);
  }
  return beam;
}

void Scorer::SavePrefix(const Prefix& prefix, CellWriter& cells) const {
  cells.Put(prefix.text_hash, prefix.cuts_hash, prefix.tail, prefix.settled,
            prefix.bonuses, prefix.letters, prefix.node, prefix.phrase,
            prefix.pattern, prefix.edges, prefix.bytes.state(),
            int32_t(prefix.spacing), int32_t{prefix.is_sharp});
  model_.Save(prefix.history, cells);
  runs_.Save(prefix.run, cells);
}

Prefix Scorer::LoadPrefix(CellReader& cells) {
  Prefix prefix;
  prefix.text_hash = cells.Get<uint64_t>();
  prefix.cuts_hash = cells.Get<uint64_t>();
  prefix.tail = cells.Get<uint64_t>();
  prefix.settled = cells.Score();
  prefix.bonuses = cells.Score();
  prefix.letters = cells.Index(kLargestIndex);
  const int64_t nodes = std::max<int64_t>(settings_.tables.words.size(), 1);
  prefix.node = cells.Index(nodes, Prefix::kOffTrie);
  prefix.phrase = cells.Index(settings_.tables.phrases.size());
  prefix.pattern = cells.Index(settings_.pattern.rows());
  prefix.edges = {cells.Index(nodes), cells.Index(kLargestIndex),
                  cells.Index(nodes), cells.Index(nodes)};
  prefix.bytes = Utf8Reader(cells.Get<uint32_t>());
  prefix.spacing =
      Prefix::Spacing(cells.Index(int(Prefix::Spacing::kSpaceOwed) + 1));
  const bool was_sharp = cells.Index(2);
  prefix.history = model_.Load(cells);
  prefix.run = runs_.Load(settings_.tables.runs, cells);
  if (!cells.ok()) return {};
  LookAhead(prefix);
  if (was_sharp && !prefix.is_sharp) Sharpen(prefix);
  return prefix;
}

}  // namespace seqops::text::search
