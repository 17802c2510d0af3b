#include "tf_ops/ops/text/stream/cpu/path_text.h"

namespace seqops::text::stream {

Cut LastCut(const search::Settings& settings, Path path, int32_t done) {
  const Vocabulary& vocabulary = settings.vocabulary;
  const auto is_alone = [&](int32_t code) {
    return StandsAlone(code, vocabulary.splits);
  };
  const auto is_unspaced = [&](int32_t code) {
    return IsWide(code) || is_alone(code);
  };
  Cut cut = {done, 0};
  int32_t last_code = kSpace, last_place = 0;
  bool has_word = false;  // Since `last_place`.
  const auto cut_at = [&](int32_t place) {
    if (has_word && place > done) cut = {place, last_place};
    last_place = place;
    has_word = false;
  };
  Utf8Reader reader;
  // The last place between two links and two characters, until the next
  // character shows whether a word ends there.
  int32_t open_place = -1;
  for (int32_t i = 0; i < path.size(); ++i) {
    vocabulary.Spell(path[i].token, reader, [&](const Letter& letter) {
      // Beside other scripts, a user could not tell if a space goes between.
      const bool is_split = is_unspaced(last_code) &&
                            is_unspaced(letter.code) &&
                            (is_alone(last_code) || is_alone(letter.code));
      if (open_place >= 0 && (letter.code == kSpace || is_split))
        cut_at(open_place);
      open_place = -1;
      last_code = letter.code;
      has_word |= letter.code != kSpace;
      return true;
    });
    if (reader.state() != 0) continue;
    open_place = i + 1;
    if (last_code == kSpace || settings.class_is_word) cut_at(i + 1);
  }
  return cut;
}

std::u32string TextFrom(const Vocabulary& vocabulary, Path path, int32_t first,
                        bool ends) {
  std::u32string text;
  bool has_text = false, is_space_due = false, is_shown = false;
  const auto add = [&](int32_t code) {
    if (code == kSpace) {
      is_space_due = has_text;
      return true;
    }
    if (is_shown && is_space_due) text += kSpace;
    if (is_shown) text += code;
    has_text = true;
    is_space_due = false;
    return true;
  };
  Utf8Reader reader;
  for (int32_t i = 0; i < path.size(); ++i) {
    is_shown = i >= first;
    vocabulary.Spell(path[i].token, reader,
                     [&](const Letter& letter) { return add(letter.code); });
  }
  if (ends) reader.End(add);
  return text;
}

}  // namespace seqops::text::stream
