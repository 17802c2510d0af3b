// Reads a text as people write it. The text and the pieces are both folded, so
// case and normal form make no difference.
//
// Punctuation, symbols and accents are spelt only where the frames have them.
// A letter, number or symbol that no class has becomes a wildcard. Where the
// text has a space beside a wildcard, the frames need one too.

#ifndef TF_OPS_OPS_TEXT_ALIGN_CPU_WRITTEN_TEXT_H_
#define TF_OPS_OPS_TEXT_ALIGN_CPU_WRITTEN_TEXT_H_

#include <cstdint>
#include <vector>

#include "tf_ops/ops/text/common/cpu/spellings.h"
#include "tf_ops/ops/text/common/folding.h"

namespace seqops::text::align {

class WrittenText {
 public:
  WrittenText(const Texts& texts, View<const Character> folding,
              bool class_is_word);

  // Fills in a row's text and its spellings. It fails if the vocabulary lacks
  // most of the letters.
  Status Read(int64_t row, TidyText& text, Spellings& spellings);

 private:
  // Some of `folded_`.
  struct Span {
    int32_t first, end;
    bool follows_space = false;
    // Whether no pieces spell it, though some class has each of its letters.
    bool is_unspellable = false;
  };

  void FindWords();
  bool BeginsAWord(const FoldedLetter& last, const FoldedLetter& letter) const;
  bool CanSpell(int32_t code) const;
  void Write(View<const Span> words, TidyText& text);
  void WriteWord(Span word, TidyText& text);
  void WriteLetter(const FoldedLetter& letter, bool is_optional,
                   TidyText& text);
  void WriteSpace(bool is_optional, TidyText& text);
  void WriteWildcard(TidyText& text);

  const Texts& texts_;
  const View<const Character> folding_;
  const bool class_is_word_;
  std::vector<bool> alphabet_;

  HostVector<FoldedLetter> folded_;
  HostVector<Span> words_;
  // How many letters at the end of the text so far are optional.
  int32_t optional_letters_ = 0;
  // The letters proper of the text so far, and those that became wildcards.
  int32_t letters_ = 0, lost_letters_ = 0, first_lost_ = 0;
};

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_CPU_WRITTEN_TEXT_H_
