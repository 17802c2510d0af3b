#include "tf_ops/ops/text/words/speller.h"

#include <algorithm>
#include <utility>

namespace seqops::text {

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

std::vector<Word> FormsOf(Word word, View<const Character> folding) {
  const auto is_edge = [&](char32_t code) {
    return FindCharacter(folding, code).role == Role::kEdge;
  };
  const size_t first =
      std::find_if_not(word.begin(), word.end(), is_edge) - word.begin();
  const size_t least_end =
      word.rend() - std::find_if_not(word.rbegin(), word.rend(), is_edge);
  if (least_end == 0) return {word};
  // No real word has more, and so a hostile one has few forms.
  constexpr size_t kMostMarks = 8;
  std::vector<Word> forms = {word};
  for (size_t end = std::min(word.size(), least_end + kMostMarks);
       end >= least_end; --end) {
    for (size_t begin = first - std::min(first, kMostMarks); begin <= first;
         ++begin) {
      if (end - begin < word.size())
        forms.push_back(word.substr(begin, end - begin));
    }
  }
  return forms;
}

Parts::Parts(const Vocabulary& vocabulary) : end_words(vocabulary.in_bytes) {
  // Real vocabularies of bytes have every byte, and so need no parts.
  if (vocabulary.in_bytes) return;
  std::u32string text, edges;
  for (int64_t token = 0; token < vocabulary.classes(); ++token) {
    for (const Letter& letter : vocabulary.Piece(token)) {
      const bool is_alone = StandsAlone(letter.code, vocabulary.splits);
      end_words |= letter.EndsAWord() || is_alone;
      if (letter.EndsAWord() || is_alone) text += ' ';
      if (letter.EndsAWord()) continue;
      text.append(letter.folded, letter.folded + letter.FoldedSize());
      if (letter.MayBeAnEdge() && edges.find(text.back()) == Word::npos)
        edges += text.back();
      if (is_alone) text += ' ';
    }
    text += ' ';
  }
  std::vector<Word> parts = Split(text, U" ");
  for (size_t i = 0, count = parts.size(); i < count; ++i) {
    const Word part = parts[i];
    const size_t first = part.find_first_not_of(edges);
    if (first == Word::npos) continue;
    const size_t size = part.find_last_not_of(edges) + 1 - first;
    if (size < part.size()) parts.push_back(part.substr(first, size));
  }
  trie = GraftSet({}, std::move(parts)).nodes;
}

template <typename Visit>
void Speller::ForEachPart(Word run, Visit visit) const {
  int32_t node = 0;
  for (size_t size = 1; size <= run.size() && parts_.size() > 0; ++size) {
    node = parts_.ChildOf(node, run[size - 1]);
    if (node < 0) return;
    if (parts_[node].worth > 0) visit(size);
  }
}

bool Speller::IsPart(Word run) const {
  const int32_t node = parts_.Find(run);
  return node > 0 && parts_[node].worth > 0;
}

bool Speller::CanSpellAll(const std::vector<Word>& words) const {
  return std::all_of(words.begin(), words.end(),
                     [&](Word word) { return CanSpell(word); });
}

bool Speller::CanSpell(Word word) const {
  if (class_is_word_) return IsPart(word);
  const auto is_alone = [&](char32_t code) {
    return StandsAlone(code, splits_);
  };
  if (word.empty() ||
      (word.size() > 1 && std::any_of(word.begin(), word.end(), is_alone))) {
    return false;
  }
  if (in_bytes_) return true;
  for (size_t i = 0; i < word.size(); ++i) {
    if (!IsPart(word.substr(i, 1))) return !Cut(word).empty();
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
  size_t longest = 1;
  for (size_t start = 0; start < word.size(); ++start) {
    ForEachPart(word.substr(start),
                [&](size_t size) { longest = std::max(longest, size); });
  }
  return longest;
}

std::vector<Word> Speller::Cut(Word run) const {
  // Where the part that begins at each letter ends, or 0.
  std::vector<size_t> ends(run.size());
  for (size_t start = run.size(); start-- > 0;) {
    ForEachPart(run.substr(start), [&](size_t size) {
      const size_t end = start + size;
      if (end == run.size() || ends[end] > 0) ends[start] = end;
    });
  }
  std::vector<Word> parts;
  for (size_t i = 0; i < run.size() && ends[i] > 0; i = ends[i]) {
    parts.push_back(run.substr(i, ends[i] - i));
  }
  return parts;
}

}  // namespace seqops::text
