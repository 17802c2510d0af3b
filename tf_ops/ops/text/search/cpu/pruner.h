// Chooses the hypotheses that go on to the next frame.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_PRUNER_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_PRUNER_H_

#include <cstdint>

#include "tf_ops/ops/text/search/cpu/hypothesis.h"
#include "tf_ops/ops/text/search/cpu/key_index.h"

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

  // Returns the positions of the survivors, in ascending order. `has_new` says
  // whether the frame added a hypothesis.
  View<const int32_t> Choose(HostVector<Hypothesis>& beam, bool has_new,
                             Reserve reserve, double threshold);

  // Returns a score that a new hypothesis needs to be among the best
  // beam_width. The beam must have that many.
  double LeastWithinWidth(const HostVector<Hypothesis>& beam);

 private:
  void KeepAWholeWord(HostVector<Hypothesis>& beam) const;
  void KeepLeaders(HostVector<Hypothesis>& beam, Reserve reserve);
  void DropOutdone(const HostVector<Hypothesis>& beam);
  void CutToWidth(const HostVector<Hypothesis>& beam, Reserve reserve);
  // Also moves the better of `scores_` before it.
  double ScoreOfRank(int64_t rank);

  const Settings& settings_;
  const Scorer& scorer_;
  HostVector<int32_t> survivors_, order_, next_rival_, first_rival_;
  HostVector<double> scores_;
  KeyIndex index_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_PRUNER_H_
