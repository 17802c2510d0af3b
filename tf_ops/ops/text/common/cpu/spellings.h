// Every way in which the vocabulary spells one text, as a graph.
//
// An arc is a piece that leads from one cursor of a TidyText to another. It may
// pass over optional letters. After a space a further space spells nothing, so
// there the separator's arc leads back to its cursor.
//
//   text     ␣ a b ␣        With the pieces "a", "b", "ab" and " ", the arcs
//   cursor  0 1 2 3 4       are 0-1, 1-1, 1-2, 1-3, 2-3, 3-4 and 4-4.
//
// The spaces at the ends need no spelling, so a path may begin at cursor 1, and
// end at the last cursor or the one before. A class that spells nothing has no
// arc.
//
// A wildcard's arcs stand for whole sets of classes, which AnyOf names.

#ifndef TF_OPS_OPS_TEXT_COMMON_CPU_SPELLINGS_H_
#define TF_OPS_OPS_TEXT_COMMON_CPU_SPELLINGS_H_

#include <cstdint>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/common/cpu/tidy_text.h"

namespace seqops::text {

// The tokens of a wildcard's arcs. All but the first keep it to whole words.
enum AnyOf : int32_t {
  kAnyClass = -1,
  // It begins with the space before a wildcard, and goes on with its word.
  kAnyWordStart = -2,
  // It finishes a wildcard's last word, and spells the space after it.
  kAnyWordEnd = -3,
  // It is only punctuation, between a word and the space beside a wildcard.
  kAnyMarks = -4,
};

class Spellings {
 public:
  struct Arc {
    int32_t from, to, token;
    // The cursor before the first letter that it really spells, or `to`.
    int32_t first;
    // Whether it ends past a space that it does not spell.
    bool skips_space;
  };

  // Returns whether the text can be spelt. It must outlive this object. With
  // `may_skip`, arcs also begin where none leads, and it never fails.
  bool Build(const Texts& texts, const TidyText& text, bool may_skip = false);
  // After a Build that failed, says where.
  Status Failure(const Texts& texts, int64_t row) const;
  // Numbers the arcs' classes from 1 up. Returns their old numbers.
  HostVector<int32_t> Renumber();
  // Returns the different classes of the arcs, sorted.
  HostVector<int32_t> Tokens() const;

  const TidyText& text() const { return *text_; }
  bool in_bytes() const { return vocabulary_.in_bytes; }
  // A path may end here or later.
  int32_t final_cursor() const { return final_cursor_; }
  bool IsFinal(int32_t cursor) const { return cursor >= final_cursor_; }
  // Whether a space has to part a wildcard at this cursor from what follows.
  bool AwaitsASpace(int32_t cursor) const {
    return flags_[cursor] & kWildcardEndsAWord;
  }
  // Whether an arc has to wait for that space, since it has none of its own.
  bool AwaitsASpace(const Arc& arc) const;
  // In the order of `from`.
  const HostVector<Arc>& arcs() const { return arcs_; }

 private:
  enum Flag {
    kReached = 1,
    kAfterFreeSpace = 2,
    kHasWildcard = 4,
    kWildcardBeginsAWord = 8,
    kWildcardEndsAWord = 16,
  };
  static constexpr int32_t kNotYet = -1;

  void MarkCursors(const Texts& texts);
  // Returns the first cursor from this one on that has no optional letter next.
  int32_t SkipOptional(int32_t cursor) const;
  // Adds the arcs of `tokens`, whose pieces share their first `depth` letters.
  // Those letters have led along `arc`.
  void AddArcs(View<const int32_t> tokens, int64_t depth, Arc arc);
  void AddArc(Arc arc);
  void AddWildcardArcs(int32_t cursor);

  const TidyText* text_ = nullptr;
  Vocabulary vocabulary_;
  HostVector<uint8_t> flags_;  // For each cursor.
  bool pieces_are_words_ = false;
  int32_t final_cursor_ = 1, furthest_ = 0;
  HostVector<Arc> arcs_;
};

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_CPU_SPELLINGS_H_
