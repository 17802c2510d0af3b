// Every way in which the vocabulary spells one text, as a graph.
//
// The text is tidied to have one space at each end and between words. A cursor
// is a place in it, given as the number of letters before that place, and an
// arc is a piece that leads from one cursor to another. After a space a further
// space spells nothing, so there the separator's arc leads back to its cursor.
//
//   text     ␣ a b ␣        With the pieces "a", "b", "ab" and " ", the arcs
//   cursor  0 1 2 3 4       are 0-1, 1-1, 1-2, 1-3, 2-3, 3-4 and 4-4.
//
// The spaces at the ends need no spelling, so a path may begin at cursor 1, and
// end at the last cursor or the one before. A class that spells nothing has no
// arc.

#ifndef TF_OPS_OPS_TEXT_COMMON_CPU_SPELLINGS_H_
#define TF_OPS_OPS_TEXT_COMMON_CPU_SPELLINGS_H_

#include <cstdint>
#include <utility>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/common/texts.h"

namespace seqops::text {

class Spellings {
 public:
  struct Arc {
    int32_t from, to, token;
    // Whether it ends past a space that it does not spell.
    bool skips_space;
  };
  // A wildcard spells nothing, and a space before it needs no spelling either.
  struct Wildcard {
    int32_t cursor;
    int32_t source, size;  // Its place in the row as it was given.
  };

  // Fails if the row cannot be spelt.
  Status Build(const Texts& texts, int64_t row);

  int32_t last_cursor() const { return letters_.size(); }
  bool IsFinal(int32_t cursor) const {
    return cursor >= 1 && cursor >= last_cursor() - 1;
  }
  // For the letter after a cursor.
  bool IsSpace(int32_t cursor) const { return letters_[cursor] == kSpace; }
  int32_t SourceOf(int32_t cursor) const { return sources_[cursor]; }
  // Whether a word ends at a cursor, because a character there stands alone.
  bool IsSplit(int32_t cursor) const { return flags_[cursor] & kSplit; }

  // In the order of `from`.
  const HostVector<Arc>& arcs() const { return arcs_; }
  const HostVector<Wildcard>& wildcards() const { return wildcards_; }

 private:
  enum Flag { kReached = 1, kAfterFreeSpace = 2, kSplit = 4 };

  void Tidy(const Texts& texts, View<const int32_t> text);
  void MarkCursors(const Texts& texts);
  // Returns the character that begins at a cursor, and its number of letters.
  std::pair<int32_t, int32_t> CharacterAt(int32_t cursor, bool in_bytes) const;
  Status Unspellable(const Texts& texts, int64_t row, int32_t cursor) const;
  // Adds the arcs of `tokens`, whose pieces share their first `depth` letters.
  // Those letters have led from `from` to `cursor`.
  void AddArcs(const Vocabulary& vocabulary, View<const int32_t> tokens,
               int64_t depth, int32_t from, int32_t cursor);
  void AddArc(Arc arc);

  HostVector<int32_t> letters_, sources_;
  HostVector<Wildcard> wildcards_;
  HostVector<uint8_t> flags_;  // For each cursor.
  bool pieces_are_words_ = false;
  HostVector<Arc> arcs_;
};

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_CPU_SPELLINGS_H_
