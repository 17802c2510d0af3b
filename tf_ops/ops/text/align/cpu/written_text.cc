#include "tf_ops/ops/text/align/cpu/written_text.h"

#include <algorithm>
#include <string>

namespace seqops::text::align {
namespace {

constexpr uint32_t kCodes = 0x110000;
// Further optional letters in a row are left out, which keeps the arcs few.
constexpr int32_t kMostOptionalLetters = 16;

bool IsSpoken(const FoldedLetter& letter) {
  return letter.role == Role::kLetter || letter.role == Role::kNumber;
}

}  // namespace

WrittenText::WrittenText(const Texts& texts, View<const Character> folding,
                         bool class_is_word)
    : texts_(texts),
      folding_(folding),
      class_is_word_(class_is_word),
      alphabet_(kCodes) {
  for (const Letter& letter : texts.vocabulary.letters) {
    if (uint32_t(letter.code) < kCodes) alphabet_[letter.code] = true;
  }
}

Status WrittenText::Read(int64_t row, TidyText& text, Spellings& spellings) {
  Fold(folding_, texts_.Row(row), texts_.vocabulary.in_bytes, folded_);
  FindWords();
  Write(ViewOf(words_), text);
  bool is_spelt = spellings.Build(texts_, text);
  if (!is_spelt) {
    for (Span& word : words_) {
      Write({&word, 1}, text);
      word.is_unspellable = !spellings.Build(texts_, text);
    }
    Write(ViewOf(words_), text);
    is_spelt = spellings.Build(texts_, text);
  }
  if (lost_letters_ > letters_ / 2) {
    return Unspellable(texts_, row, first_lost_,
                       ". That holds for most of its letters, so it may be in "
                       "the wrong script.");
  }
  return is_spelt ? Status() : spellings.Failure(texts_, row);
}

void WrittenText::FindWords() {
  words_.clear();
  bool follows_space = false;
  for (int32_t i = 0; i < int32_t(folded_.size()); ++i) {
    if (folded_[i].role == Role::kWordEnd) {
      follows_space = true;
      continue;
    }
    if (i == 0 || follows_space || BeginsAWord(folded_[i - 1], folded_[i])) {
      words_.push_back({i, i, follows_space});
    }
    words_.back().end = i + 1;
    follows_space = false;
  }
}

bool WrittenText::BeginsAWord(const FoldedLetter& last,
                              const FoldedLetter& letter) const {
  const auto is_alone = [&](const FoldedLetter& x) {
    return x.code == kWildcard || StandsAlone(x.code, texts_.vocabulary.splits);
  };
  if (letter.begin < last.end)
    return false;  // They are parts of one character.
  if (letter.role == Role::kMark) return is_alone(letter);
  // Where each class is a word, so is a run of what no class spells.
  const auto is_foreign = [&](const FoldedLetter& x) {
    return IsSpoken(x) && !CanSpell(x.code) && !IsWide(x.code);
  };
  return is_alone(last) || is_alone(letter) ||
         (class_is_word_ && !(is_foreign(last) && is_foreign(letter)));
}

bool WrittenText::CanSpell(int32_t code) const {
  if (uint32_t(code) >= kCodes) return false;
  if (!texts_.vocabulary.in_bytes) return alphabet_[code];
  const std::string bytes = ToUtf8(std::u32string(1, code));
  return std::all_of(bytes.begin(), bytes.end(),
                     [&](uint8_t x) { return alphabet_[x]; });
}

void WrittenText::Write(View<const Span> words, TidyText& text) {
  text.Clear();
  optional_letters_ = letters_ = lost_letters_ = 0;
  for (const Span& word : words) {
    if (&word != words.begin()) {
      // People put spaces into Chinese where a model has none, and a vocabulary
      // of whole words has them where people do not.
      const bool is_wide = IsWide(folded_[(&word)[-1].end - 1].code) ||
                           IsWide(folded_[word.first].code);
      if (word.follows_space || texts_.free_spaces == kTightSpaces) {
        WriteSpace(/*is_optional=*/is_wide || !word.follows_space, text);
      }
    }
    WriteWord(word, text);
  }
  if (!text.IsSpace(text.last_cursor() - 1)) text.letters.push_back({kSpace});
}

void WrittenText::WriteWord(Span word, TidyText& text) {
  const FoldedLetter *first = &folded_[word.first],
                     *end = first + (word.end - word.first);
  text.words.push_back({first->begin, end[-1].end,
                        /*is_gap=*/first->code == kWildcard,
                        /*leans_forward=*/first->role == Role::kOpening});
  if (text.words.back().is_gap) return WriteWildcard(text);
  for (const FoldedLetter* letter = first; letter < end; ++letter) {
    const bool can_spell = CanSpell(letter->code) && !word.is_unspellable;
    const bool is_inner = letter > first && IsPunctuation(letter->role);
    // "well-known" may have been read as two words, or as three.
    if (is_inner && can_spell && texts_.free_spaces == kTightSpaces)
      WriteSpace(true, text);
    if (can_spell) {
      WriteLetter(*letter, /*is_optional=*/!IsSpoken(*letter), text);
    } else if (IsSpoken(*letter) || letter->role == Role::kSymbol) {
      WriteWildcard(text);
    }
    if (IsPunctuation(letter->role) && letter + 1 < end && IsSpoken(letter[1]))
      WriteSpace(true, text);
    if (letter->role != Role::kLetter) continue;
    ++letters_;
    if (!can_spell && lost_letters_++ == 0) first_lost_ = letter->begin;
  }
}

void WrittenText::WriteLetter(const FoldedLetter& letter, bool is_optional,
                              TidyText& text) {
  if (is_optional && optional_letters_ >= kMostOptionalLetters) return;
  const auto add = [&](int32_t code) {
    const int32_t word =
        code == kSpace ? TidyText::kNoWord : text.words.size() - 1;
    text.letters.push_back({code, word, letter.begin, is_optional});
    optional_letters_ = is_optional ? optional_letters_ + 1 : 0;
  };
  if (!texts_.vocabulary.in_bytes) return add(letter.code);
  for (const uint8_t byte : ToUtf8(std::u32string(1, letter.code))) add(byte);
}

void WrittenText::WriteSpace(bool is_optional, TidyText& text) {
  if (!CanSpell(kSpace)) return;
  const int32_t cursor = text.last_cursor() - optional_letters_;
  const bool follows_space = text.IsSpace(cursor - 1);
  if (!is_optional && follows_space && !text.wildcards.empty() &&
      text.wildcards.back().cursor == cursor) {
    text.wildcards.back().ends_a_word = true;
  }
  if (text.IsSpace(text.last_cursor() - 1) &&
      (is_optional || optional_letters_ == 0))
    return;
  // If the letters since the last space are left out, that one serves.
  is_optional |= follows_space;
  const int32_t source = text.words.back().end;
  WriteLetter({kSpace, Role::kWordEnd, 0, source, source}, is_optional, text);
}

void WrittenText::WriteWildcard(TidyText& text) {
  // A path has to reach the wildcard without spelling any optional letter.
  const int32_t cursor = text.last_cursor() - optional_letters_;
  const int32_t word = text.words.size() - 1;
  auto& wildcards = text.wildcards;
  if (!wildcards.empty() && wildcards.back().cursor == cursor &&
      wildcards.back().word == word) {
    ++wildcards.back().size;
  } else {
    wildcards.push_back(
        {cursor, word, /*size=*/1,
         /*begins_a_word=*/cursor > 1 && text.IsSpace(cursor - 1)});
  }
}

}  // namespace seqops::text::align
