// The scripts that put no spaces between words.

#ifndef TF_OPS_OPS_TEXT_COMMON_SCRIPTS_H_
#define TF_OPS_OPS_TEXT_COMMON_SCRIPTS_H_

#include <cstdint>

namespace seqops::text {

constexpr bool IsWithin(int32_t code, int32_t first, int32_t last) {
  return code >= first && code <= last;
}

// Whether it is a Chinese or Japanese character, kana included.
constexpr bool IsIdeograph(int32_t code) {
  return code >= 0x3005 &&
         (code <= 0x3007 || IsWithin(code, 0x3041, 0x30ff) ||
          IsWithin(code, 0x3400, 0x9fff) || IsWithin(code, 0xf900, 0xfaff) ||
          IsWithin(code, 0xff66, 0xff9f) || IsWithin(code, 0x20000, 0x3fffd));
}

// One of those says as much as three letters.
constexpr int LettersOf(int32_t code) { return IsIdeograph(code) ? 3 : 1; }

// Those, and their punctuation.
constexpr bool IsWide(int32_t code) {
  return IsIdeograph(code) || IsWithin(code, 0x3001, 0x303f) ||
         IsWithin(code, 0xff01, 0xff65);
}

// Which characters are each a word of their own.
enum Splits : int64_t {
  kNoSplits,
  kSplitsIdeographs,
  kSplitsUnspacedScripts,  // Also Thai, Lao, Tibetan, Burmese and Khmer.
};

constexpr bool StandsAlone(int32_t code, int64_t splits) {
  if (code < 0xe00 || splits == kNoSplits) return false;
  const bool is_unspaced = code <= 0x109f || IsWithin(code, 0x1780, 0x17ff);
  return IsIdeograph(code) || (is_unspaced && splits == kSplitsUnspacedScripts);
}

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_SCRIPTS_H_
