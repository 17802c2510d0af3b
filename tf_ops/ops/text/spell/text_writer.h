// The rule by which pieces become a text: their letters stand end to end, each
// run of spaces becomes one, and none is left at either end. Bytes are read as
// UTF-8, where what is none becomes U+FFFD.

#ifndef TF_OPS_OPS_TEXT_SPELL_TEXT_WRITER_H_
#define TF_OPS_OPS_TEXT_SPELL_TEXT_WRITER_H_

#include <cstdint>

#include "tf_ops/core/utf8.h"

namespace seqops::text::spell {

// Calls `emit(code)` for each code point of the text. A space comes only once
// the next character is there.
template <typename Emit>
class TextWriter {
 public:
  TextWriter(bool in_bytes, Emit emit) : in_bytes_(in_bytes), emit_(emit) {}

  void Add(int32_t letter) {
    if (in_bytes_) {
      reader_.Add(letter, [&](int32_t code) { return AddCode(code); });
    } else {
      AddCode(letter);
    }
  }

  // Until this, a character whose bytes are not all there shows nothing.
  void End() {
    reader_.End([&](int32_t code) { return AddCode(code); });
  }

 private:
  bool AddCode(int32_t code) {
    if (code == ' ') {
      is_space_due_ = has_text_;
      return true;
    }
    if (is_space_due_) emit_(' ');
    emit_(code);
    has_text_ = true;
    is_space_due_ = false;
    return true;
  }

  const bool in_bytes_;
  Emit emit_;
  Utf8Reader reader_;
  bool has_text_ = false, is_space_due_ = false;
};

}  // namespace seqops::text::spell

#endif  // TF_OPS_OPS_TEXT_SPELL_TEXT_WRITER_H_
