#include "tf_ops/ops/text/stream/cpu/cuts.h"

namespace seqops::text::stream {

Cut LastCut(const spell::Wording& wording, int64_t longest_word,
            View<const int32_t> tokens, Cut done) {
  const Vocabulary& vocabulary = wording.vocabulary;
  const auto is_alone = [&](int32_t code) {
    return StandsAlone(code, vocabulary.splits);
  };
  const auto is_unspaced = [&](int32_t code) {
    return IsWide(code) || is_alone(code);
  };
  // The characters of the word at hand.
  int64_t letters = done.is_in_a_long_word ? longest_word : 0;
  Cut cut = done, last = {0, 0, done.is_in_a_long_word};
  int32_t last_code = kSpace;
  bool has_word = false;  // Since `last`.
  const auto cut_at = [&](int32_t place, bool ends_word = true) {
    if (has_word && place > done.end) {
      cut = {place, last.end, last.is_in_a_long_word};
    }
    last = {place, 0, !ends_word};
    if (ends_word) letters = 0;
    has_word = false;
  };
  Utf8Reader reader;
  // The last place between two tokens and two characters, until the next
  // character shows whether a word ends there.
  int32_t open_place = -1;
  for (int32_t i = 0; i < tokens.size(); ++i) {
    vocabulary.Spell(tokens[i], reader, [&](const Letter& letter) {
      // Beside other scripts, a user could not tell if a space goes between.
      const bool is_split = is_unspaced(last_code) &&
                            is_unspaced(letter.code) &&
                            (is_alone(last_code) || is_alone(letter.code));
      const bool ends_word = letter.code == kSpace || is_split;
      const bool is_long = longest_word > 0 && letters >= longest_word;
      if (open_place >= 0 && (ends_word || is_long))
        cut_at(open_place, ends_word);
      letters = letter.code == kSpace ? 0 : letters + 1;
      open_place = -1;
      last_code = letter.code;
      has_word |= letter.code != kSpace;
      return true;
    });
    if (reader.state() != 0) continue;
    open_place = i + 1;
    if (last_code == kSpace || wording.class_is_word) cut_at(i + 1);
  }
  return cut;
}

}  // namespace seqops::text::stream
