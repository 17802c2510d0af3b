// Brings text as people write it into the form in which it is matched: one
// case, and one order of accents. Only the caller knows Unicode, so all of that
// comes from a table.

#ifndef TF_OPS_OPS_TEXT_COMMON_FOLDING_H_
#define TF_OPS_OPS_TEXT_COMMON_FOLDING_H_

#include <cstdint>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/ops/text/common/vocabulary.h"

namespace seqops::text {

enum class Role : int32_t {
  kLetter,
  kNumber,
  kSymbol,       // It may be spoken, as "%" is.
  kPunctuation,  // It goes with the word before it.
  kOpening,      // Punctuation that goes with the next word.
  kMark,         // An accent, or a character that shows nothing.
  kWordEnd,
  kEdge,  // In a decoder's table, it stands for Punctuation::kAtEdges.
};

constexpr bool IsPunctuation(Role role) {
  return role == Role::kPunctuation || role == Role::kOpening;
}

// A row holds from its code up to the next row's. A code of `mark << 16 | base`
// says instead that those two together are the character folded[0].
struct Character {
  int32_t code;
  Role role;
  int32_t combining_class;
  // Padded with 0. With none, the character stays as it is.
  int32_t folded[3];
};

// [rows][Character]
inline constexpr Input kFolding =
    Input{"folding", {"Tfolding", {DType::kInt32}}}.Optional();

struct FoldedLetter {
  int32_t code;
  Role role;
  int32_t combining_class;
  // Where the character that it comes from lies in the text.
  int32_t begin, end;
};

// Returns the row that holds a code.
Character FindCharacter(View<const Character> table, int32_t code);

// Takes code points, or with `in_bytes` their UTF-8.
void Fold(View<const Character> table, View<const int32_t> text, bool in_bytes,
          HostVector<FoldedLetter>& result);

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_FOLDING_H_
