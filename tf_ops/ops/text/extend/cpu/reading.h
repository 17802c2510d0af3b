// A prefix whose hotwords earn only what the speech can bear.
//
// A transducer can emit tokens at any frame and in any number. So a bonus that
// exceeds the cost of inserting a hotword would fill the text with it. Two
// rules prevent that. A hotword forfeits its bonus if any of its tokens is
// unheard, which is more than a margin behind the likeliest class. It then
// competes as any other word. And no bonus counts as more than three such
// margins, since a model that has been led astray finds many tokens about
// equally likely.

#ifndef TF_OPS_OPS_TEXT_EXTEND_CPU_READING_H_
#define TF_OPS_OPS_TEXT_EXTEND_CPU_READING_H_

#include <algorithm>
#include <optional>

#include "tf_ops/ops/text/search/cpu/scorer.h"

namespace seqops::text::extend {

struct Reading {
  // As Scorer::Append.
  bool Append(int32_t token, bool is_unheard, search::Scorer& scorer,
              const WordTables& tables) {
    const double bonuses = prefix.bonuses;
    if (!scorer.Append(token, prefix)) return false;
    forfeits |= is_unheard;
    const double excess = ExcessOf(prefix.bonuses - bonuses);
    prefix.bonuses -= excess;
    prefix.settled -= excess;
    prefix.outlook -= excess;
    if (!forfeits) return true;
    const bool is_same_hotword =
        scorer.KindOf(token) == search::kContinues ||
        (prefix.phrase != 0 && tables.phrase_progress[prefix.phrase] > 0);
    forfeits = prefix.promise > 0 && (is_unheard || is_same_hotword);
    return true;
  }

  // As Scorer::End.
  std::optional<double> End(search::Scorer& scorer) {
    const double bonuses = prefix.bonuses;
    const std::optional<double> terms = scorer.End(prefix);
    if (!terms) return terms;
    return *terms - ExcessOf(prefix.bonuses - bonuses);
  }

  // Prefix::outlook without its promise, and with the part of it that counts.
  double sure() const { return prefix.outlook - prefix.promise; }
  double hoped() const { return prefix.outlook - ExcessOf(prefix.promise); }
  bool is_promised() const { return prefix.promise > 0 && !forfeits; }

  // The part of a bonus that does not count.
  double ExcessOf(double bonus) const {
    return std::max(bonus - (forfeits ? 0 : 3.0 * margin), 0.0);
  }

  search::Prefix prefix;
  float margin;
  bool forfeits = false;
};

}  // namespace seqops::text::extend

#endif  // TF_OPS_OPS_TEXT_EXTEND_CPU_READING_H_
