// Compares two rows of tokens, as texts if there are spellings.

#ifndef TF_OPS_OPS_EDIT_DISTANCE_CPU_SPELLING_COMPARER_H_
#define TF_OPS_OPS_EDIT_DISTANCE_CPU_SPELLING_COMPARER_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_ops/ops/edit_distance/cpu/comparer.h"
#include "tf_ops/ops/edit_distance/spellings.h"
#include "tf_ops/ops/text/spell/text_writer.h"

namespace seqops::edit_distance {

// It is used as a Comparer is.
class SpellingComparer : private Comparer {
 public:
  SpellingComparer(const Spellings& spellings, int64_t hypothesis_size,
                   int64_t reference_size, Workspace& workspace)
      : Comparer(spellings.RoomFor(hypothesis_size),
                 spellings.RoomFor(reference_size), workspace),
        spellings_(spellings),
        tokens_(workspace.Take<int64_t>(
            spellings.present * std::max(hypothesis_size, reference_size))) {}

  std::pair<int32_t, int32_t> Compare(int64_t hypothesis_size,
                                      int64_t reference_size,
                                      int64_t separator) {
    return Comparer::Compare(Spell(hypothesis, hypothesis_size),
                             Spell(reference, reference_size), separator);
  }

  using Comparer::hypothesis;
  using Comparer::reference;

 private:
  // Replaces the first `count` tokens of a side with their text, and returns
  // its size.
  int64_t Spell(View<int64_t> side, int64_t count) {
    if (!spellings_.present) return count;
    std::copy_n(side.begin(), count, tokens_.begin());
    int64_t size = 0;
    text::spell::TextWriter writer(/*in_bytes=*/true,
                                   [&](int32_t code) { side[size++] = code; });
    for (const int64_t token : tokens_.Slice(0, count)) {
      const int64_t end = spellings_.Begin(token + 1);
      for (int64_t i = spellings_.Begin(token); i < end; ++i) {
        writer.Add(spellings_.bytes[i]);
      }
    }
    writer.End();
    return size;
  }

  const Spellings spellings_;
  const View<int64_t> tokens_;
};

}  // namespace seqops::edit_distance

#endif  // TF_OPS_OPS_EDIT_DISTANCE_CPU_SPELLING_COMPARER_H_
