#include "tf_ops/ops/text/align/cpu/word_borders.h"

#include <algorithm>
#include <string>

namespace seqops::text::align {

WordBorders::WordBorders(const Vocabulary& vocabulary,
                         View<const Character> folding) {
  const auto is_mark = [&](int32_t code) {
    return IsPunctuation(FindCharacter(folding, code).role);
  };
  // Some bytes of a character may well be those of one that stands alone.
  const auto parts_words = [&](int32_t code) {
    return code == kSpace || code == 0xfffd ||
           StandsAlone(code, vocabulary.splits);
  };
  std::u32string text;
  const auto add = [&](int32_t code) { return text += code, true; };
  for (int32_t token = 0; token < vocabulary.classes(); ++token) {
    text.clear();
    Utf8Reader reader;
    vocabulary.Spell(token, reader,
                     [&](const Letter& letter) { return add(letter.code); });
    reader.End(add);
    const auto first = std::find_if_not(text.begin(), text.end(), is_mark);
    if (first == text.end()) {
      if (!text.empty()) marks.push_back(token);
      continue;
    }
    const auto last = std::find_if_not(text.rbegin(), text.rend(), is_mark);
    if (parts_words(*first)) word_starts.push_back(token);
    if (parts_words(*last)) word_ends.push_back(token);
  }
}

}  // namespace seqops::text::align
