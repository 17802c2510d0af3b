// Goes between code points and UTF-8.

#ifndef TF_OPS_CORE_UTF8_H_
#define TF_OPS_CORE_UTF8_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tf_ops/core/scalars.h"

namespace seqops {

constexpr int Utf8Size(int32_t code) {
  return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

inline std::string ToUtf8(std::u32string_view codes) {
  std::string text;
  for (const char32_t code : codes) {
    const int rest = Utf8Size(code) - 1;
    text += char((rest ? 0xFF80 >> rest : 0) | code >> 6 * rest);
    for (int i = rest - 1; i >= 0; --i)
      text += char(0x80 | (code >> 6 * i & 63));
  }
  return text;
}

inline std::string_view ToUtf8(std::string_view text) { return text; }

// Decodes a byte at a time. As in Python, each longest part that is not UTF-8
// becomes one U+FFFD. `emit(code)` returns false to stop, and then so do these.
class Utf8Reader {
 public:
  Utf8Reader() = default;
  // Goes on from a state(). One that cannot be counts as 0.
  explicit Utf8Reader(uint32_t state)
      : state_((state & 3) != 0 && (state & 3) <= (state >> 2 & 3) &&
                       state >> 4 < 1u << (21 - 6 * (state & 3))
                   ? state
                   : 0) {}

  // It is 0 between characters.
  uint32_t state() const { return state_; }

  template <typename Emit>
  SEQOPS_HOST_DEVICE bool Add(uint8_t byte, Emit emit) {
    if (state_ != 0) {
      const uint32_t size = 1 + (state_ >> 2 & 3), left = (state_ & 3) - 1;
      const uint32_t bits = (state_ >> 4) << 6 | (byte & 0x3f);
      const int32_t least = bits << 6 * left;
      if ((byte & 0xc0) == 0x80 && uint32_t(Utf8Size(least)) == size &&
          least <= 0x10ffff && (least < 0xd800 || least > 0xdfff)) {
        state_ = left ? bits << 4 | (size - 1) << 2 | left : 0;
        return left > 0 || emit(least);
      }
      if (!End(emit)) return false;
    }
    if (byte < 0x80) return emit(byte);
    if (byte < 0xc2 || byte > 0xf4) return emit(kReplacement);
    const uint32_t left = 1 + (byte >= 0xe0) + (byte >= 0xf0);
    state_ = (byte & 0x3f >> left) << 4 | left << 2 | left;
    return true;
  }

  template <typename Emit>
  SEQOPS_HOST_DEVICE bool End(Emit emit) {
    if (state_ == 0) return true;
    state_ = 0;
    return emit(kReplacement);
  }

 private:
  static constexpr int32_t kReplacement = 0xfffd;

  // The bits so far, then the bytes after the first, and those still to come.
  uint32_t state_ = 0;
};

}  // namespace seqops

#endif  // TF_OPS_CORE_UTF8_H_
