// What a word is, to every reader of text here.

#ifndef TF_OPS_NGRAM_WORDS_H_
#define TF_OPS_NGRAM_WORDS_H_

#include <cstdint>
#include <string_view>

namespace seqops::ngram {

inline constexpr std::string_view kUnknownSpelling = "<unk>";
inline constexpr std::string_view kCapitalUnknown = "<UNK>";
inline constexpr std::string_view kSentenceStart = "<s>";
inline constexpr std::string_view kSentenceEnd = "</s>";

// Only ASCII's white space separates words, as in the tools that write models.
// Their words may hold other spaces, such as the one that does not break.
constexpr bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Within a line of an ARPA file, KenLM lets a word hold even a form feed.
constexpr bool IsSpaceOrTab(char c) { return c == ' ' || c == '\t'; }

// Removes the first word from `text` and returns it. It is empty if there is
// none.
template <bool kSeparates(char) = IsSpace>
std::string_view TakeWord(std::string_view& text) {
  size_t begin = 0;
  while (begin < text.size() && kSeparates(text[begin])) ++begin;
  size_t end = begin;
  while (end < text.size() && !kSeparates(text[end])) ++end;
  const std::string_view word = text.substr(begin, end - begin);
  text.remove_prefix(end);
  return word;
}

inline bool IsUtf8(std::string_view text) {
  for (size_t i = 0; i < text.size();) {
    const uint8_t lead = text[i++];
    if (lead < 0x80) continue;
    const int more = (lead >= 0xe0) + (lead >= 0xf0) + 1;
    if (lead < 0xc0 || lead >= 0xf8 || i + more > text.size()) return false;
    uint32_t code = lead & 0x3f >> more;
    for (int j = 0; j < more; ++j, ++i) {
      if ((text[i] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[i] & 0x3f);
    }
    constexpr uint32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code < 0xe000;
    if (code < kLeast[more] || code > 0x10ffff || surrogate) return false;
  }
  return true;
}

}  // namespace seqops::ngram

#endif  // TF_OPS_NGRAM_WORDS_H_
