#include "tf_ops/ops/text/common/cpu/tidy_text.h"

#include <algorithm>
#include <iomanip>
#include <string>

#include "tf_ops/core/limits.h"

namespace seqops::text {
namespace {

// As in "'é' (U+00E9)". A character that cannot be shown has only its number.
std::string Describe(int32_t code) {
  const std::string number = Concat("U+", std::hex, std::uppercase,
                                    std::setfill('0'), std::setw(4), code);
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  if (code < kSpace || code > 0x10ffff || surrogate) return number;
  return Concat("'", ToUtf8(std::u32string(1, code)), "' (", number, ")");
}

// Returns the first of the `count` letters' characters, and its size. Bytes
// that are no UTF-8 are taken one by one.
template <typename LetterAt>
std::pair<int32_t, int32_t> FirstCharacter(LetterAt letter_at, int64_t count,
                                           bool in_bytes) {
  int32_t code = letter_at(0), last = 0;
  Utf8Reader reader;
  const auto stop = [&](int32_t found) {
    code = found;
    return false;
  };
  while (in_bytes && reader.Add(letter_at(last), stop) && last + 1 < count)
    ++last;
  return {code, in_bytes && code != 0xfffd ? last + 1 : 1};
}

int32_t WildcardSize(bool in_bytes) {
  return in_bytes ? Utf8Size(kWildcard) : 1;
}

}  // namespace

void TidyText::Clear() {
  letters = {{kSpace}};
  words.clear();
  wildcards.clear();
}

void TidyText::Read(const Texts& texts, int64_t row, bool class_is_word) {
  const View<const int32_t> text = texts.Row(row);
  const bool in_bytes = texts.vocabulary.in_bytes;
  const auto is_wildcard = [&](int32_t i) {
    if (!in_bytes) return text[i] == kWildcard;
    return i + 2 < text.size() && text[i] == 0xef && text[i + 1] == 0xbf &&
           text[i + 2] == 0xbf;
  };
  Clear();
  for (int32_t i = 0; i <= text.size(); ++i) {
    const int32_t code = i < text.size() ? text[i] : kSpace,
                  last = letters.back().code;
    if (i < text.size() && is_wildcard(i)) {
      wildcards.push_back({last_cursor(), /*its source, for now=*/i});
      i += WildcardSize(in_bytes) - 1;
      continue;
    }
    // A vocabulary of whole words begins one after a wide character.
    if (texts.free_spaces == kTightSpaces && IsWide(last) && code != kSpace &&
        !IsWide(code)) {
      letters.push_back({kSpace, kNoWord, i});
    }
    if (code != kSpace || last != kSpace) letters.push_back({code, kNoWord, i});
  }
  FindWords(texts.vocabulary, class_is_word);
}

void TidyText::CutAt(int32_t source) {
  const auto word = std::find_if(words.begin(), words.end(), [&](Word x) {
    return !x.is_gap && x.begin < source && source < x.end;
  });
  if (word == words.end()) return;
  const int32_t index = word - words.begin();
  words.insert(word + 1, {source, std::exchange(word->end, source)});
  for (Slot& letter : letters) {
    letter.word += letter.word >= index && letter.source >= source;
  }
  for (Wildcard& wildcard : wildcards) wildcard.word += wildcard.word > index;
}

void TidyText::FindWords(const Vocabulary& vocabulary, bool class_is_word) {
  auto wildcard = wildcards.begin();
  bool in_word = false;
  for (int32_t cursor = 1; cursor <= last_cursor();) {
    for (; wildcard != wildcards.end() && wildcard->cursor <= cursor;
         ++wildcard) {
      const int32_t source = std::exchange(wildcard->word, words.size());
      words.push_back({source, source + WildcardSize(vocabulary.in_bytes),
                       /*is_gap=*/true});
      in_word = false;
    }
    if (cursor == last_cursor() || IsSpace(cursor)) {
      in_word = false;
      ++cursor;
      continue;
    }
    const auto [code, size] = CharacterAt(cursor, vocabulary.in_bytes);
    const bool is_alone = class_is_word || StandsAlone(code, vocabulary.splits);
    if (is_alone || !in_word) words.push_back({letters[cursor].source, 0});
    in_word = !is_alone;
    for (const int32_t end = cursor + size; cursor < end; ++cursor) {
      letters[cursor].word = words.size() - 1;
      words.back().end = letters[cursor].source + 1;
    }
  }
}

std::pair<int32_t, int32_t> TidyText::CharacterAt(int32_t cursor,
                                                  bool in_bytes) const {
  return FirstCharacter([&](int32_t i) { return letters[cursor + i].code; },
                        last_cursor() - cursor, in_bytes);
}

HostVector<TidyText::Span> TidyText::TimedLetters(View<const int32_t> marks,
                                                  bool in_bytes) const {
  constexpr Span kAll = {0, kLargestIndex}, kNone = {kLargestIndex, 0};
  HostVector<Span> timed(words.size(), kAll);
  if (marks.size() == 0) return timed;
  for (const Wildcard& wildcard : wildcards) timed[wildcard.word] = kNone;
  int32_t last_word = kNoWord;
  for (int32_t cursor = 0; cursor < last_cursor();) {
    const auto [code, size] = CharacterAt(cursor, in_bytes);
    const int32_t word = letters[cursor].word;
    if (word != kNoWord &&
        !std::binary_search(marks.begin(), marks.end(), code)) {
      if (word != last_word) timed[word].first = cursor;
      timed[word].last = cursor + size - 1;
      last_word = word;
    }
    cursor += size;
  }
  return timed;
}

Status Unspellable(const Texts& texts, int64_t row, int32_t source,
                   const char* reason) {
  const View<const int32_t> text = texts.Row(row);
  const bool in_bytes = texts.vocabulary.in_bytes;
  const auto begins_character = [&](int32_t letter) {
    return !in_bytes || (letter & 0xc0) != 0x80;
  };
  const auto letter_at = [&](int32_t i) {
    return source + i < text.size() ? text[source + i] : kSpace;
  };
  while (source > 0 && !begins_character(letter_at(0))) --source;
  return Status::Invalid(
      "texts: row ", row, " has ",
      Describe(FirstCharacter(letter_at, 4, in_bytes).first), " at position ",
      std::count_if(text.begin(), text.begin() + source, begins_character),
      ", which the vocabulary cannot spell", reason);
}

}  // namespace seqops::text
