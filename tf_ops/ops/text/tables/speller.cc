#include "tf_ops/ops/text/tables/speller.h"

#include <algorithm>

namespace seqops::text::tables {

std::vector<Word> Split(Word text, Word separators) {
  std::vector<Word> runs;
  for (size_t start = 0; start < text.size();) {
    const size_t end =
        std::min(text.find_first_of(separators, start), text.size());
    if (end > start) runs.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return runs;
}

Speller::Speller(const Vocabulary& vocabulary, bool class_is_word)
    : class_is_word_(class_is_word),
      in_bytes_(vocabulary.in_bytes),
      splits_(vocabulary.splits),
      ends_words_(class_is_word || in_bytes_) {
  for (int64_t token = 0; token < vocabulary.classes(); ++token) {
    Utf8Reader reader;
    vocabulary.Spell(token, reader, [&](const Letter& letter) {
      const bool is_alone = StandsAlone(letter.code, splits_);
      ends_words_ |= letter.EndsAWord() || is_alone;
      if (letter.EndsAWord() || is_alone) text_ += ' ';
      if (letter.EndsAWord()) return true;
      text_.append(letter.folded, letter.folded + letter.FoldedSize());
      if (is_alone) text_ += ' ';
      return true;
    });
    text_ += ' ';
  }
  for (const Word part : Split(text_, U" ")) {
    parts_.insert(part);
    longest_part_ = std::max(longest_part_, part.size());
  }
}

bool Speller::CanSpell(Word word) const {
  if (class_is_word_) return parts_.count(word);
  const auto is_alone = [&](char32_t code) {
    return StandsAlone(code, splits_);
  };
  if (word.empty() ||
      (word.size() > 1 && std::any_of(word.begin(), word.end(), is_alone))) {
    return false;
  }
  if (in_bytes_) return true;  // Real vocabularies have every byte.
  for (size_t i = 0; i < word.size(); ++i) {
    if (!parts_.count(word.substr(i, 1))) return !Cut(word).empty();
  }
  return true;
}

std::vector<Word> Speller::WordsOf(Word run) const {
  std::vector<Word> words;
  if (class_is_word_) {
    words = Cut(run);
    return words.empty() ? std::vector<Word>{run} : words;
  }
  for (size_t start = 0, end = 1; end <= run.size(); ++end) {
    if (end == run.size() || StandsAlone(run[end - 1], splits_) ||
        StandsAlone(run[end], splits_)) {
      words.push_back(run.substr(start, end - start));
      start = end;
    }
  }
  return words;
}

size_t Speller::LongestPartIn(Word word) const {
  if (in_bytes_) return word.size();  // A piece may begin inside a character.
  for (size_t size = std::min(word.size(), longest_part_); size > 1; --size) {
    for (size_t i = 0; i + size <= word.size(); ++i) {
      if (parts_.count(word.substr(i, size))) return size;
    }
  }
  return 1;
}

std::vector<Word> Speller::Cut(Word run) const {
  // Where the part that begins at each letter ends, or 0.
  std::vector<size_t> ends(run.size());
  for (size_t start = run.size(); start-- > 0;) {
    size_t end = std::min(run.size(), start + longest_part_);
    for (; end > start && ends[start] == 0; --end) {
      if ((end == run.size() || ends[end] > 0) &&
          parts_.count(run.substr(start, end - start))) {
        ends[start] = end;
      }
    }
  }
  std::vector<Word> parts;
  for (size_t i = 0; i < run.size() && ends[i] > 0; i = ends[i]) {
    parts.push_back(run.substr(i, ends[i] - i));
  }
  return parts;
}

}  // namespace seqops::text::tables
