// Which words a vocabulary can spell.

#ifndef TF_OPS_OPS_TEXT_TABLES_SPELLER_H_
#define TF_OPS_OPS_TEXT_TABLES_SPELLER_H_

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "tf_ops/ops/text/common/vocabulary.h"

namespace seqops::text::tables {

// Folded code points, as words are looked up.
using Word = std::u32string_view;

// Returns the runs between separators that are not empty.
std::vector<Word> Split(Word text, Word separators);

class Speller {
 public:
  Speller(const Vocabulary& vocabulary, bool class_is_word);
  Speller(const Speller&) = delete;

  // Whether a text can have more than one word.
  bool ends_words() const { return ends_words_; }
  // Whether it can be one word of a text.
  bool CanSpell(Word word) const;
  // Returns the words that a language model would see in a run of letters.
  std::vector<Word> WordsOf(Word run) const;
  // Returns the most letters of this word that one class spells, or 1.
  size_t LongestPartIn(Word word) const;

 private:
  // Cuts a run into parts, each as long as the rest allows. Returns none if
  // that cannot be done.
  std::vector<Word> Cut(Word run) const;

  const bool class_is_word_, in_bytes_;
  const int64_t splits_;
  bool ends_words_;
  // The runs of the pieces' letters between spaces and punctuation.
  std::u32string text_;
  std::unordered_set<Word> parts_;
  size_t longest_part_ = 0;
};

}  // namespace seqops::text::tables

#endif  // TF_OPS_OPS_TEXT_TABLES_SPELLER_H_
