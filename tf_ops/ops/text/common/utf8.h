// Goes between code points and UTF-8.

#ifndef TF_OPS_OPS_TEXT_COMMON_UTF8_H_
#define TF_OPS_OPS_TEXT_COMMON_UTF8_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace seqops::text {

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

inline int64_t CountLetters(std::string_view utf8) {
  return std::count_if(utf8.begin(), utf8.end(),
                       [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_UTF8_H_
