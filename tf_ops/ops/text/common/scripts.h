// The scripts that put no spaces between words.

#ifndef TF_OPS_OPS_TEXT_COMMON_SCRIPTS_H_
#define TF_OPS_OPS_TEXT_COMMON_SCRIPTS_H_

#include <cstdint>

namespace seqops::text {

constexpr bool IsWithin(int32_t code, int32_t first, int32_t last) {
  return code >= first && code <= last;
}

enum Characters { kIdeographs, kWideForms, kUnspacedLetters };

// Python needs the ranges even where it has no library, so they lie there.
constexpr bool IsAmong(Characters wanted, int32_t code) {
#define SEQOPS_RANGE(characters, first, last) \
  if (characters == wanted && IsWithin(code, first, last)) return true;
#include "python/seqops/_vocabulary/scripts.inc"
#undef SEQOPS_RANGE
  return false;
}

// Most text lies below all of those ranges, and one comparison shows that.
constexpr bool MayBeUnspaced(int32_t code) { return code >= 0x800; }

constexpr bool IsIdeograph(int32_t code) {
  return MayBeUnspaced(code) && IsAmong(kIdeographs, code);
}

// An ideograph says as much as three letters.
constexpr int LettersOf(int32_t code) { return IsIdeograph(code) ? 3 : 1; }

constexpr bool IsWide(int32_t code) {
  return IsIdeograph(code) || IsAmong(kWideForms, code);
}

// Which characters are each a word of their own.
enum Splits : int64_t {
  kNoSplits,
  kSplitsIdeographs,
  kSplitsUnspacedScripts,  // Also Thai, Lao, Tibetan, Burmese and Khmer.
};

constexpr bool StandsAlone(int32_t code, int64_t splits) {
  if (!MayBeUnspaced(code) || splits == kNoSplits) return false;
  return IsIdeograph(code) ||
         (splits == kSplitsUnspacedScripts && IsAmong(kUnspacedLetters, code));
}

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_SCRIPTS_H_
