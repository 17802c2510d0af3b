#include "tf_ops/ops/text/spell/cpu/speller.h"

#include <new>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/spell/text_writer.h"

namespace seqops::text::spell {

Codes TextOf(const Vocabulary& vocabulary, View<const int32_t> tokens,
             int64_t first, bool ends) {
  Codes text;
  text.reserve(tokens.size());
  bool is_shown = false;
  TextWriter writer(vocabulary.in_bytes, [&](int32_t code) {
    if (is_shown) text.push_back(code);
  });
  for (int64_t i = 0; i < tokens.size(); ++i) {
    is_shown = i >= first;
    for (const Letter& letter : vocabulary.Piece(tokens[i])) {
      writer.Add(letter.code);
    }
  }
  if (ends) writer.End();
  return text;
}

SpeltRow::SpeltRow(const Texts& pieces, View<const int32_t> tokens,
                   bool class_is_word)
    : texts_(pieces) {
  letters_.reserve(tokens.size());
  starts_.reserve(tokens.size() + 1);
  for (const int32_t token : tokens) {
    for (const Letter& letter : pieces.vocabulary.Piece(token)) {
      letters_.push_back(letter.code);
    }
    if (class_is_word) letters_.push_back(kSpace);
    if (letters_.size() > kMostLetters) throw std::bad_alloc();
    starts_.push_back(letters_.size());
  }
  size_ = letters_.size();
  texts_.codes = ViewOf(letters_);
  texts_.rows = {{/*present=*/true, /*is_int64=*/true, &size_},
                 {1, nullptr},
                 {size_, nullptr}};
}

void SpeltRow::AddWord(int32_t begin, int32_t end, Codes& codes) const {
  TextWriter writer(texts_.vocabulary.in_bytes,
                    [&](int32_t code) { codes.push_back(code); });
  for (const int32_t letter : texts_.codes.Slice(begin, end - begin)) {
    writer.Add(letter);
  }
  writer.End();
}

}  // namespace seqops::text::spell
