// Under a lexicon no lead is safe: the best hypothesis may have begun a word
// that the frames do not end, and then falls behind those that it pruned. A
// threshold wide enough for that would make every search ten times as slow. So
// the search notices the fall, goes back a few words, and repeats them with a
// threshold that allows for it.

#include <algorithm>
#include <cmath>
#include <utility>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/search/cpu/beam.h"

namespace seqops::text::search {
namespace {

// The search goes back by one or two periods. One ends when the frames' best
// classes have spelt so many letters, or after so many frames.
constexpr int32_t kLettersInAPeriod = 12, kFramesInAPeriod = 100;
// The threshold itself allows for a smaller fall than this.
constexpr double kLeastFall = 3;
// Allowing for more than the fall so far keeps the repeats few.
constexpr double kHeadroom = 1.5;

}  // namespace

bool Beam::MayRewind() const {
  return settings_.has_lexicon && settings_.weights.beam_threshold < INFINITY;
}

void Beam::BeginRewinding() {
  rewinding_ = {};
  if (MayRewind()) rewinding_.older.beam = rewinding_.newer.beam = beam_;
}

double Beam::BestTotal(MustEnd must_end) {
  const auto counts = [&](Prefix prefix) {
    return must_end == MustEnd::kWord ? scorer_.MayEndWord(prefix)
                                      : scorer_.End(prefix).has_value();
  };
  double best = -INFINITY;
  for (const Hypothesis& h : beam_) {
    if (h.total > best && (must_end == MustEnd::kNothing || counts(h.prefix)))
      best = h.total;
  }
  return best;
}

void Beam::WatchTheLead(const Frame& frame, const PastFrames& past) {
  auto& [older, newer, allowance, covered, letters, last_class] = rewinding_;
  const double total = RewindAfterAFall(past, MustEnd::kNothing);
  if (beam_.empty()) return BeginRewinding();
  older.peak = std::max(older.peak, total);
  newer.peak = std::max(newer.peak, total);
  const int32_t best_class = frame.best_class();
  if (best_class != std::exchange(last_class, best_class)) {
    for (const Letter& letter : settings_.vocabulary.Piece(best_class)) {
      letters = std::min(letters + LettersOf(letter.code), kLettersInAPeriod);
    }
  }
  if (letters < kLettersInAPeriod && frames_ - newer.frames < kFramesInAPeriod)
    return;
  // A pause may come inside a word, whose start the search is about to lose.
  if (letters < kLettersInAPeriod) RewindAfterAFall(past, MustEnd::kWord);
  std::swap(older, newer);
  newer.beam = beam_;
  newer.frames = frames_;
  newer.peak = total;
  covered = std::min(covered, older.peak - total);
  allowance = letters = 0;
}

double Beam::RewindAfterAFall(const PastFrames& past, MustEnd must_end) {
  auto& [older, newer, allowance, covered, letters, last_class] = rewinding_;
  const double total = BestTotal(must_end), fall = older.peak - total;
  if (fall <= covered + kLeastFall || older.beam.empty()) return total;
  allowance = covered = std::min(kHeadroom * fall, kLargestWeight);
  beam_ = older.beam;
  while (!links_.empty() && links_.back().frame >= older.frames) {
    links_.pop_back();
  }
  for (const int32_t end = std::exchange(frames_, older.frames); frames_ < end;
       ++frames_) {
    if (frames_ == newer.frames) newer.beam = beam_;
    if (!beam_.empty()) AddFrame(past(frames_));
  }
  if (frames_ == newer.frames) newer.beam = beam_;
  return BestTotal(must_end);
}

}  // namespace seqops::text::search
