// Reads the strings among an op's outputs, for the tests.

#ifndef TF_OPS_OPS_TEXT_SPELL_TEST_STRINGS_H_
#define TF_OPS_OPS_TEXT_SPELL_TEST_STRINGS_H_

#include "tf_ops/ops/text/common/test_texts.h"
#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::spell {

inline Strings StringsOf(const Result& out, const Output& codes,
                         const Output& offsets) {
  const Values all = out[codes].values(), places = out[offsets].values();
  Strings strings;
  for (size_t i = 1; i < places.size(); ++i) {
    strings.push_back(ToUtf8(
        std::u32string(all.begin() + places[i - 1], all.begin() + places[i])));
  }
  return strings;
}
inline Strings TextsOf(const Result& out) {
  return StringsOf(out, kTextCodes, kTextOffsets);
}
inline Strings WordsOf(const Result& out) {
  return StringsOf(out, kWordCodes, kWordOffsets);
}

}  // namespace seqops::text::spell

#endif  // TF_OPS_OPS_TEXT_SPELL_TEST_STRINGS_H_
