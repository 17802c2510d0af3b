// One text in the form in which it is spelt: with a space at each end, and one
// between words. A cursor is a place in it, given as the number of letters
// before that place.

#ifndef TF_OPS_OPS_TEXT_COMMON_CPU_TIDY_TEXT_H_
#define TF_OPS_OPS_TEXT_COMMON_CPU_TIDY_TEXT_H_

#include <cstdint>
#include <utility>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/common/texts.h"

namespace seqops::text {

struct TidyText {
  static constexpr int32_t kNoWord = -1;

  struct Slot {
    int32_t code;
    // Its word, or kNoWord for a space.
    int32_t word = kNoWord;
    // Its place in the row as it was given.
    int32_t source = 0;
    // Whether a spelling may leave it out.
    bool is_optional = false;
  };
  struct Word {
    // Its place in the row as it was given.
    int32_t begin, end;
    // Whether it is the caller's wildcard, which gets all frames between its
    // neighbours.
    bool is_gap = false;
    // Whether it goes with the next word, if it has no frames of its own.
    bool leans_forward = false;
  };
  // It spells nothing, and stands for any frames.
  struct Wildcard {
    int32_t cursor, word;
    // How many characters it stands for.
    int32_t size = 1;
    // Whether its frames have to begin a word, and end one. Otherwise a word
    // beside it might be found inside a longer one.
    bool begins_a_word = false, ends_a_word = false;
  };

  // The letters after some cursors.
  struct Span {
    bool Has(int32_t cursor) const { return cursor >= first && cursor <= last; }

    int32_t first, last;
  };

  // Takes a row letter for letter. With `class_is_word`, each letter is a word
  // until a token joins it to the next.
  void Read(const Texts& texts, int64_t row, bool class_is_word);
  // Makes two words of any that goes through a place in the row.
  void CutAt(int32_t source);
  // Leaves only the first space.
  void Clear();

  int32_t last_cursor() const { return letters.size(); }
  // For the letter after a cursor.
  bool IsSpace(int32_t cursor) const { return letters[cursor].code == kSpace; }
  // Returns the character that begins at a cursor, and its number of letters.
  std::pair<int32_t, int32_t> CharacterAt(int32_t cursor, bool in_bytes) const;
  // Returns the letters that give each word its time. Those are all but the
  // sorted `marks` at its edges, unless it has no others.
  HostVector<Span> TimedLetters(View<const int32_t> marks, bool in_bytes) const;

  HostVector<Slot> letters;
  HostVector<Word> words;
  HostVector<Wildcard> wildcards;

 private:
  void FindWords(const Vocabulary& vocabulary, bool class_is_word);
};

// The error for a character that begins at `source` in a row.
Status Unspellable(const Texts& texts, int64_t row, int32_t source,
                   const char* reason);

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_CPU_TIDY_TEXT_H_
