#include "tf_ops/ops/text/common/cpu/spellings.h"

#include <algorithm>
#include <iomanip>
#include <string>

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

// Narrows sorted `tokens` to those whose piece has `code` at `depth`. A piece
// that has ended counts as having -1.
View<const int32_t> WithLetter(const Vocabulary& vocabulary,
                               View<const int32_t> tokens, int64_t depth,
                               int32_t code) {
  const auto code_of = [&](int32_t token) {
    const View<const Letter> piece = vocabulary.Piece(token);
    return depth < piece.size() ? piece[depth].code : -1;
  };
  const int32_t* first =
      std::partition_point(tokens.begin(), tokens.end(),
                           [&](int32_t t) { return code_of(t) < code; });
  const int32_t* last = std::partition_point(
      first, tokens.end(), [&](int32_t t) { return code_of(t) == code; });
  return {first, last - first};
}

}  // namespace

Status Spellings::Build(const Texts& texts, int64_t row) {
  Tidy(texts, texts.Row(row));
  MarkCursors(texts);
  pieces_are_words_ = texts.free_spaces == kSpacesBetweenPieces;
  arcs_.clear();
  const Vocabulary& vocabulary = texts.vocabulary;
  const View<const int32_t> tokens = texts.piece_order.From(
      WithLetter(vocabulary, texts.piece_order, 0, -1).size());
  int32_t furthest = 0;
  for (int32_t cursor = 0; cursor <= last_cursor(); ++cursor) {
    if (cursor > 1 && !(flags_[cursor] & kReached)) continue;
    furthest = cursor;
    AddArcs(vocabulary, tokens, 0, cursor, cursor);
  }
  return IsFinal(furthest) ? Status() : Unspellable(texts, row, furthest);
}

Status Spellings::Unspellable(const Texts& texts, int64_t row,
                              int32_t cursor) const {
  const Vocabulary& vocabulary = texts.vocabulary;
  // A word piece spells its space, but the fault then lies with the word.
  const bool spells_space =
      std::any_of(vocabulary.letters.begin(), vocabulary.letters.end(),
                  [](const Letter& letter) { return letter.code == kSpace; });
  cursor += spells_space && IsSpace(cursor);
  const auto begins_character = [&](int32_t letter) {
    return !vocabulary.in_bytes || (letter & 0xc0) != 0x80;
  };
  while (!begins_character(letters_[cursor])) --cursor;
  const int32_t* text = texts.Row(row).begin();
  return Status::Invalid(
      "texts: row ", row, " has ",
      Describe(CharacterAt(cursor, vocabulary.in_bytes).first), " at position ",
      std::count_if(text, text + sources_[cursor], begins_character),
      ", which the vocabulary cannot spell there.");
}

void Spellings::Tidy(const Texts& texts, View<const int32_t> text) {
  const bool in_bytes = texts.vocabulary.in_bytes;
  const auto is_wildcard = [&](int32_t i) {
    if (!in_bytes) return text[i] == kWildcard;
    return i + 2 < text.size() && text[i] == 0xef && text[i + 1] == 0xbf &&
           text[i + 2] == 0xbf;
  };
  letters_ = {kSpace};
  sources_ = {0};
  wildcards_.clear();
  for (int32_t i = 0; i <= text.size(); ++i) {
    const int32_t code = i < text.size() ? text[i] : kSpace;
    if (i < text.size() && is_wildcard(i)) {
      wildcards_.push_back({last_cursor(), i, in_bytes ? 3 : 1});
      i += wildcards_.back().size - 1;
      continue;
    }
    // A vocabulary of whole words begins one after a wide character.
    if (texts.free_spaces == kTightSpaces && IsWide(letters_.back()) &&
        code != kSpace && !IsWide(code)) {
      letters_.push_back(kSpace);
      sources_.push_back(i);
    }
    if (code != kSpace || letters_.back() != kSpace) {
      letters_.push_back(code);
      sources_.push_back(i);
    }
  }
}

void Spellings::MarkCursors(const Texts& texts) {
  const Vocabulary& vocabulary = texts.vocabulary;
  flags_.assign(last_cursor() + 2, 0);
  for (const Wildcard wildcard : wildcards_) {
    if (IsSpace(wildcard.cursor - 1)) flags_[wildcard.cursor] = kAfterFreeSpace;
  }
  for (int32_t cursor = 1; cursor < last_cursor() - 1;) {
    const auto [code, size] = CharacterAt(cursor, vocabulary.in_bytes);
    if (StandsAlone(code, vocabulary.splits)) {
      flags_[cursor] |= kSplit;
      flags_[cursor + size] |= kSplit;
    }
    cursor += size;
    if (code != kSpace || texts.free_spaces == kNoFreeSpaces) continue;
    const int32_t next = letters_[cursor];
    if (texts.free_spaces != kTightSpaces || IsWide(letters_[cursor - 2]) ||
        IsWide(next) || next == '.' || next == ',' || next == '!' ||
        next == '?') {
      flags_[cursor] |= kAfterFreeSpace;
    }
  }
}

std::pair<int32_t, int32_t> Spellings::CharacterAt(int32_t cursor,
                                                   bool in_bytes) const {
  int32_t code = letters_[cursor], end = cursor;
  Utf8Reader reader;
  const auto stop = [&](int32_t found) {
    code = found;
    return false;
  };
  while (in_bytes && reader.Add(letters_[end], stop) &&
         end + 1 < last_cursor()) {
    ++end;
  }
  // Bytes that are no UTF-8 are taken one by one.
  const int32_t size = end + 1 - cursor;
  return {code, in_bytes && code != 0xfffd ? size : 1};
}

void Spellings::AddArcs(const Vocabulary& vocabulary,
                        View<const int32_t> tokens, int64_t depth, int32_t from,
                        int32_t cursor) {
  for (; tokens.size() > 0; ++depth, ++cursor) {
    for (const int32_t token : WithLetter(vocabulary, tokens, depth, -1)) {
      AddArc({from, cursor, token, /*skips_space=*/false});
    }
    // A piece has no two spaces in a row, so only its first can be a further
    // one.
    if (depth == 0 && cursor > 0 && IsSpace(cursor - 1)) {
      AddArcs(vocabulary, WithLetter(vocabulary, tokens, 0, kSpace), 1, from,
              cursor);
    }
    if (cursor == last_cursor()) return;
    tokens = WithLetter(vocabulary, tokens, depth, letters_[cursor]);
  }
}

void Spellings::AddArc(Arc arc) {
  // Only a damaged order of the pieces gives an arc that spells nothing here.
  if (arc.to == 0) return;
  if (pieces_are_words_ && !IsSpace(arc.to - 1) && !IsSpace(arc.to)) return;
  arcs_.push_back(arc);
  flags_[arc.to] |= kReached;
  if (flags_[arc.to + 1] & kAfterFreeSpace) {
    arcs_.push_back({arc.from, arc.to + 1, arc.token, /*skips_space=*/true});
    flags_[arc.to + 1] |= kReached;
  }
}

}  // namespace seqops::text
