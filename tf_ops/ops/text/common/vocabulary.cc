#include "tf_ops/ops/text/common/vocabulary.h"

#include <algorithm>

namespace seqops::text {

Status Damaged(const Input& table) {
  return Status::Invalid("The decoder's table ", table.name, " is damaged.");
}

Status Vocabulary::Expect(ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectRows<Letter>(shapes, kLetters, kLetterAxis));
  return shapes.Expect(kPieceLimits, {ctc::kClassAxis});
}

Vocabulary Vocabulary::Read(const Call& call) {
  const bool has_characters = !!Call::Find(call.op->inputs, kCharacters.name);
  return {RowsOf<Letter>(call[kLetters]), RowsOf<int32_t>(call[kPieceLimits]),
          call[kInBytes], call[kSplits],
          has_characters ? RowsOf<Letter>(call[kCharacters])
                         : View<const Letter>()};
}

HostVector<int32_t> Vocabulary::SilentClasses(int64_t blank) const {
  HostVector<int32_t> silent;
  for (int32_t token = 0; token < classes(); ++token) {
    if (token == blank || Piece(token).size() == 0) silent.push_back(token);
  }
  return silent;
}

Letter Vocabulary::LetterOf(int32_t code) const {
  const Letter* after =
      std::partition_point(characters.begin(), characters.end(),
                           [&](const Letter& row) { return row.code <= code; });
  Letter letter = after == characters.begin() ? Letter{} : after[-1];
  letter.code = code;
  if (letter.folded[0] == 0) letter.folded[0] = code;
  return letter;
}

int64_t Vocabulary::MostWordsOf(int64_t token) const {
  // The character that it completes may end one word, and be another.
  int64_t words = 2 * BeginsInACharacter(token);
  bool in_word = false;
  Utf8Reader reader;
  Spell(token, reader, [&](const Letter& letter) {
    const bool is_alone = StandsAlone(letter.code, splits);
    words += !letter.EndsAWord() && (is_alone || !in_word);
    in_word = !letter.EndsAWord() && !is_alone;
    return true;
  });
  return words;
}

bool Vocabulary::IsPlain(int64_t token) const {
  int64_t letters = 0;
  bool begins_in_a_word = false, finishes = false;
  Utf8Reader reader;
  Spell(token, reader, [&](const Letter& letter) {
    const bool ends = letter.EndsAWord() || StandsAlone(letter.code, splits);
    if (letters++ == 0) begins_in_a_word = !ends;
    finishes |= begins_in_a_word && ends;
    return true;
  });
  return !finishes && MostWordsOf(token) <= 1;
}

Status Vocabulary::CheckValues() const {
  int64_t begin = 0;
  for (const int64_t end : limits) {
    if (end < begin || end > letters.size()) return Damaged(kPieceLimits);
    begin = end;
  }
  return {};
}

}  // namespace seqops::text
