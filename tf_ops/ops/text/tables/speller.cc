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
    : class_is_word_(class_is_word), ends_words_(class_is_word) {
  for (int64_t token = 0; token < vocabulary.classes(); ++token) {
    for (const Letter& letter : vocabulary.Piece(token)) {
      if (letter.EndsAWord()) {
        ends_words_ = true;
        text_ += ' ';
      } else {
        text_.append(letter.folded, letter.folded + letter.FoldedSize());
      }
    }
    text_ += ' ';
  }
  for (const Word part : Split(text_, U" ")) {
    parts_.insert(part);
    longest_part_ = std::max(longest_part_, part.size());
  }
}

bool Speller::CanSpell(Word word) const {
  if (class_is_word_) return parts_.count(word);
  for (size_t i = 0; i < word.size(); ++i) {
    if (!parts_.count(word.substr(i, 1))) return !Cut(word).empty();
  }
  return true;
}

std::vector<Word> Speller::WordsOf(const std::vector<Word>& runs) const {
  if (!class_is_word_) return runs;
  std::vector<Word> words;
  for (const Word run : runs) {
    const std::vector<Word> parts = Cut(run);
    words.insert(words.end(), parts.begin(), parts.end());
    if (parts.empty()) words.push_back(run);
  }
  return words;
}

size_t Speller::LongestPartIn(Word word) const {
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
