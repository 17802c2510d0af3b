// The inputs of the ops that are given texts, and have to find the pieces that
// spell them.

#ifndef TF_OPS_OPS_TEXT_COMMON_TEXTS_H_
#define TF_OPS_OPS_TEXT_COMMON_TEXTS_H_

#include <cstdint>

#include "tf_ops/core/ragged.h"
#include "tf_ops/ops/text/common/vocabulary.h"

namespace seqops::text {

// Stands in a text for any stretch of frames. Unicode keeps this code point
// free for such uses. Among bytes it is the three of its UTF-8.
inline constexpr int32_t kWildcard = 0xffff;

// [N] The letters of all texts, end to end. Only U+0020 is a space.
inline constexpr Input kTexts = {"texts", DType::kInt32};
// [B] Where each text ends.
inline constexpr Input kTextLimits = {"text_limits", DType::kInt64};
// [pieces] The classes other than the blank, sorted by their pieces.
inline constexpr Input kPieceOrder = {"piece_order", DType::kInt32};

// [marks] Sorted code points. At a word's edge, they are no part of its time.
inline constexpr Input kPunctuation =
    Input{"punctuation", {"Tpunctuation", {DType::kInt32}}}.Optional();

// Which of a text's spaces need no spelling.
enum FreeSpaces : int64_t {
  kNoFreeSpaces,
  // Those that a vocabulary of whole words leaves out: beside a wide character,
  // and before . , ! or ?
  kTightSpaces,
  kAllSpaces,
  // Likewise, and each word is one piece.
  kSpacesBetweenPieces,
};
inline constexpr Attr<int64_t> kFreeSpaces = {"free_spaces", kNoFreeSpaces};

// For an op that searches: the Splits of the words that it gives, if they are
// not the search's.
inline constexpr Attr<int64_t> kWordSplits = {"word_splits", -1};

inline constexpr Axis kTextAxis = Axis::NeverPadded(kFirstFreeAxis, "text");
inline constexpr Axis kPieceAxis =
    Axis::NeverPadded(kFirstFreeAxis + 1, "pieces");

struct Texts {
  static Status Expect(ShapeInference& shapes);
  static Texts Read(const Call& call);
  // For an op that finds its texts itself. The result has no rows.
  static Texts ReadPieces(const Call& call);
  Status CheckValues() const;

  int64_t batch() const { return rows.rows.bound; }
  View<const int32_t> Row(int64_t row) const {
    return codes.Slice(rows.Begin(row), rows.End(row) - rows.Begin(row));
  }

  View<const int32_t> codes;
  RaggedRows rows;
  Vocabulary vocabulary;
  View<const int32_t> piece_order;
  int64_t free_spaces;
};

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_TEXTS_H_
