// What each class spells. A class's piece is a run of letters, in which a space
// ends a word. So the separator's piece is " ", SentencePiece's "▁the" is
// " the", and WordPiece's "##s" is "s". The blank's piece is empty.
//
// A text is what pieces spell end to end, with every run of spaces made one,
// and none left at either end.
//
// If some class spells only a part of a character, all letters are the bytes of
// UTF-8.

#ifndef TF_OPS_OPS_TEXT_COMMON_VOCABULARY_H_
#define TF_OPS_OPS_TEXT_COMMON_VOCABULARY_H_

#include <cstdint>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/op.h"
#include "tf_ops/core/shape_inference.h"
#include "tf_ops/core/utf8.h"
#include "tf_ops/core/view.h"
#include "tf_ops/ops/ctc/common/inputs.h"
#include "tf_ops/ops/text/common/scripts.h"

namespace seqops::text {

inline constexpr int32_t kSpace = ' ';

enum class Punctuation : int32_t {
  kNone,
  // It ends a word, and belongs to none.
  kEndsWords,
  // Inside a word it is a letter. At a word's edge, it counts only in a list
  // that has the word with it.
  kAtEdges,
};

// One character of a piece.
struct Letter {
  bool EndsAWord() const {
    return code == kSpace || punctuation == Punctuation::kEndsWords;
  }
  bool MayBeAnEdge() const { return punctuation == Punctuation::kAtEdges; }
  int FoldedSize() const { return 1 + (folded[1] != 0) + (folded[2] != 0); }

  int32_t code;  // Its code point.
  Punctuation punctuation;
  // Its column in the table of a pattern.
  int32_t column;
  // The code points under which words with it are looked up, padded with 0.
  // Its accents are apart there, so one character can be up to three.
  int32_t folded[3];
};

// [letters][Letter] The pieces of all classes, end to end.
inline constexpr Input kLetters = {"letters", DType::kInt32};
// [C] Where each class's piece ends.
inline constexpr Input kPieceLimits = {"piece_limits", DType::kInt32};
// Whether a word also ends with each piece, though no space follows.
inline constexpr Attr<bool> kClassIsWord = {"class_is_word", false};
inline constexpr Attr<bool> kInBytes = {"in_bytes", false};
// One of Splits.
inline constexpr Attr<int64_t> kSplits = {"splits", kNoSplits};
// [ranges][Letter] For the characters beyond ASCII that bytes can spell. Each
// row holds from its code up to the next row's. If its `folded` is 0, those
// characters are looked up as they are.
inline constexpr Input kCharacters =
    Input{"characters", {"Tcharacters", {DType::kInt32}}}.Optional();

inline constexpr Axis kLetterAxis = Axis::NeverPadded(3, "letters");
// The text ops number their own axes from here.
inline constexpr int kFirstFreeAxis = 4;

// A table whose rows are structs of 32-bit fields.
template <typename Row>
Status ExpectRows(ShapeInference& shapes, const Input& input, Axis rows) {
  return shapes.Expect(input, {rows, Axis::Fixed(sizeof(Row) / 4)});
}
template <typename Row>
View<const Row> RowsOf(const Array& table) {
  return {table.As<const Row>(), table.present ? table.shape[0] : 0};
}

// The error for a table that no TextDecoder made.
Status Damaged(const Input& table);

struct Vocabulary {
  static Status Expect(ShapeInference& shapes);
  static Vocabulary Read(const Call& call);
  Status CheckValues() const;

  int64_t classes() const { return limits.size(); }
  View<const Letter> Piece(int64_t token) const {
    const int64_t begin = token ? limits[token - 1] : 0;
    return letters.Slice(begin, limits[token] - begin);
  }

  // Calls `visit(letter)` for each character that a token completes, until that
  // returns false. `reader` holds the bytes that came before.
  template <typename Visit>
  bool Spell(int64_t token, Utf8Reader& reader, Visit visit) const {
    const auto emit = [&](int32_t code) { return visit(LetterOf(code)); };
    for (const Letter& letter : Piece(token)) {
      const bool goes_on = !in_bytes ? visit(letter)
                           : letter.code < 0x80
                               ? reader.End(emit) && visit(letter)
                               : reader.Add(letter.code, emit);
      if (!goes_on) return false;
    }
    return true;
  }
  // Returns the blank and the classes that spell nothing.
  HostVector<int32_t> SilentClasses(int64_t blank) const;
  Letter LetterOf(int32_t code) const;
  // Whether a token's first byte cannot begin a character.
  bool BeginsInACharacter(int64_t token) const {
    return in_bytes && Piece(token).size() > 0 &&
           (Piece(token)[0].code & 0xc0) == 0x80;
  }
  // Returns the most words that a token can end or begin, beside one that it
  // ends as it stands.
  int64_t MostWordsOf(int64_t token) const;
  // Whether it has one word at most, and adds no letters to a word that it
  // then ends. Nearly all of a tokenizer's pieces are so.
  bool IsPlain(int64_t token) const;

  View<const Letter> letters;
  View<const int32_t> limits;
  bool in_bytes;
  int64_t splits;
  View<const Letter> characters;
};

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_VOCABULARY_H_
