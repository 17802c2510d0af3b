// Chooses the hypotheses that go on to the next frame.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_PRUNER_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_PRUNER_H_

#include <cstdint>

#include "tf_ops/ops/text/search/cpu/hypothesis.h"
#include "tf_ops/ops/text/search/cpu/key_index.h"
#include "tf_ops/ops/text/search/cpu/scorer.h"
#include "tf_ops/ops/text/search/cpu/shortlist.h"

namespace seqops::text::search {

// What a search keeps beside its beam. Under a pattern or a lexicon, the best
// hypothesis may be one that the rules are about to stop.
enum class Reserve {
  kNothing,
  // The leaders of the best beam_width states of the pattern.
  kLikelyPlaces,
  // All that it needs to find an allowed text wherever there is one, as long as
  // no frame rules the blank out.
  kEveryPlace,
  // Likewise for any frames.
  kEveryPlaceAndToken,
};

class Pruner {
 public:
  Pruner(const Settings& settings, const Scorer& scorer)
      : settings_(settings), scorer_(scorer) {}

  // Sets Hypothesis::survives, and returns how many do. `best` is the best sure
  // score, and `has_new` says whether the frame added a hypothesis.
  int64_t Choose(HostVector<Hypothesis>& beam, double best, bool has_new,
                 Reserve reserve, double threshold);

  // Returns a score that a new hypothesis needs to be among the best
  // beam_width. The beam must have that many.
  double LeastWithinWidth(const HostVector<Hypothesis>& beam);

 private:
  void KeepAWholeWord(HostVector<Hypothesis>& beam) const;
  void KeepLeaders(HostVector<Hypothesis>& beam, Reserve reserve);
  // These two return how many they drop.
  int64_t DropOutdone(HostVector<Hypothesis>& beam);
  int64_t CutToWidth(HostVector<Hypothesis>& beam, Reserve reserve);
  bool IsOutdone(const HostVector<Hypothesis>& beam, int32_t position) const;
  // Also moves the best of `scores_`, down to that rank, to the front.
  double ScoreOfRank(int64_t rank);

  const Settings& settings_;
  const Scorer& scorer_;
  Shortlist<int32_t> positions_;
  Shortlist<double> scores_;
  KeyIndex futures_;
  KeyMap roles_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_PRUNER_H_
