// Which words a vocabulary can spell.

#ifndef TF_OPS_OPS_TEXT_WORDS_SPELLER_H_
#define TF_OPS_OPS_TEXT_WORDS_SPELLER_H_

#include <string>
#include <vector>

#include "tf_ops/ops/text/common/folding.h"
#include "tf_ops/ops/text/words/tables.h"

namespace seqops::text {

// Returns the runs between separators that are not empty.
std::vector<Word> Split(Word text, Word separators);

// Returns what a list may have of a word with punctuation at its edges. The
// first form that the list has counts, so the word itself comes first.
std::vector<Word> FormsOf(Word word, View<const Character> folding);

// The folded runs of the pieces' letters between the ends of words, also
// without the punctuation at their edges.
struct Parts {
  Parts() = default;
  explicit Parts(const Vocabulary& vocabulary);

  HostVector<PhraseNode> trie;  // As GraftSet makes it.
  // Whether some class ends a word.
  bool end_words = false;
};

class Speller {
 public:
  Speller(const Vocabulary& vocabulary, bool class_is_word,
          View<const PhraseNode> parts)
      : class_is_word_(class_is_word),
        in_bytes_(vocabulary.in_bytes),
        splits_(vocabulary.splits),
        parts_(parts) {}

  // Whether it can be one word of a text.
  bool CanSpell(Word word) const;
  bool CanSpellAll(const std::vector<Word>& words) const;
  // Returns the words that a language model would see in a run of letters.
  std::vector<Word> WordsOf(Word run) const;
  // Returns the most letters of this word that one class spells, or 1.
  size_t LongestPartIn(Word word) const;

 private:
  // Calls `visit(size)` for each part that begins a run, the shortest first.
  template <typename Visit>
  void ForEachPart(Word run, Visit visit) const;
  bool IsPart(Word run) const;
  // Cuts a run into parts, each as long as the rest allows. Returns none if
  // that cannot be done.
  std::vector<Word> Cut(Word run) const;

  const bool class_is_word_, in_bytes_;
  const int64_t splits_;
  const Grafted<PhraseNode> parts_;
};

// Words that a message is about.
class Examples {
 public:
  template <typename Text>
  void Add(Text word) {
    if (++count_ > 3) return;
    text_ += Concat(count_ > 1 ? " or '" : "'", ToUtf8(word), "'");
  }
  int64_t count() const { return count_; }
  const std::string& text() const { return text_; }

 private:
  int64_t count_ = 0;
  std::string text_;
};

// It only chooses the advice in a message.
inline constexpr Attr<bool> kIgnoreCase = {"ignore_case", false};

inline const char* CaseHint(const Call& call) {
  return call[kIgnoreCase]
             ? ""
             : " If they differ only in case, set ignore_case=True.";
}

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_WORDS_SPELLER_H_
