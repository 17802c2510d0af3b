// Vocabularies, texts and references for the tests of the text kernels.

#ifndef TF_OPS_OPS_TEXT_COMMON_TEST_TEXTS_H_
#define TF_OPS_OPS_TEXT_COMMON_TEST_TEXTS_H_

#include <algorithm>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "tf_ops/ops/ctc/common/test_batch.h"
#include "tf_ops/ops/text/common/texts.h"

namespace seqops::text {

using ctc::AllClose, ctc::Arguments, ctc::Batch, ctc::kFloat, ctc::kInt,
    ctc::Result, ctc::RunOp, ctc::Tensor, ctc::Values;
using Strings = std::vector<std::string>;

inline Tensor List(DType dtype, const Values& values) {
  return Tensor(dtype, {int64_t(values.size())}, values);
}
inline Tensor Rows(DType dtype, int64_t columns, const Values& values) {
  return Tensor(dtype, {int64_t(values.size()) / columns, columns}, values);
}

// Adds pieces of spaces and small letters, of which the first is the blank's.
// The columns of a pattern are then: accepts, space, a, b and so on.
inline Arguments WithPieces(const Strings& pieces, Arguments arguments) {
  Values letters, limits;
  for (const std::string& piece : pieces) {
    for (const uint8_t byte : piece) {
      const double code = byte;
      const double column = code == ' ' ? 1 : code - 'a' + 2;
      letters.insert(letters.end(), {code, 0, column, code, 0, 0});
    }
    limits.push_back(letters.size() / 6);
  }
  arguments.emplace_back(kLetters, Rows(kInt, 6, letters));
  arguments.emplace_back(kPieceLimits, List(kInt, limits));
  return arguments;
}

// Adds the pieces too. A star is the wildcard.
inline Arguments WithTexts(const Strings& texts, const Strings& pieces,
                           Arguments arguments) {
  Values codes, limits, order(pieces.size() - 1);
  for (const std::string& text : texts) {
    for (const char code : text)
      codes.push_back(code == '*' ? kWildcard : code);
    limits.push_back(codes.size());
  }
  std::iota(order.begin(), order.end(), 1);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return pieces[a] < pieces[b]; });
  arguments.emplace_back(kTexts, List(kInt, codes));
  arguments.emplace_back(kTextLimits, List(DType::kInt64, limits));
  arguments.emplace_back(kPieceOrder, List(kInt, order));
  return WithPieces(pieces, arguments);
}

// Returns the text of some tokens, among which -1 is padding.
inline std::string Spell(const Values& tokens, const Strings& pieces) {
  std::stringstream letters;
  for (const int token : tokens) letters << pieces[std::max(token, 0)];
  std::string text, word;
  while (letters >> word) text += (text.empty() ? "" : " ") + word;
  return text;
}

// Calls `visit(text, log_prob)` for each path through the frames.
template <typename Function>
void EveryPath(const std::vector<Values>& frames, const Strings& pieces,
               Function visit) {
  const int64_t paths = std::llround(std::pow(pieces.size(), frames.size()));
  for (int64_t path = 0; path < paths; ++path) {
    Values tokens;
    double log_prob = 0;
    int64_t digits = path;
    for (const Values& frame : frames) {
      const int token = digits % pieces.size();
      digits /= pieces.size();
      log_prob += frame[token];
      if (tokens.empty() || tokens.back() != token) tokens.push_back(token);
    }
    visit(Spell(tokens, pieces), log_prob);
  }
}

// Puts odd values into each cell of each table in turn. Under the sanitisers,
// that shows any stray access. Returns how many of the calls were refused.
inline int SpoilEveryCell(const Op& op, const Arguments& arguments,
                          const std::vector<Input>& tables) {
  EXPECT_EQ(RunOp(op, arguments).error, "");
  int refused = 0;
  for (const Input& table : tables) {
    Arguments spoilt = arguments;
    const auto argument =
        std::find_if(spoilt.begin(), spoilt.end(), [&](const auto& given) {
          return std::string(given.name) == table.name;
        });
    const Tensor sound = std::get<Tensor>(argument->value);
    const Array& array = sound.array();
    const Values odd = array.dtype == kInt
                           ? Values{-0x1p31, -2, 0, 1, 2, 3, 7, 0x1p31 - 1}
                           : Values{NAN, INFINITY, -INFINITY, 3e38, -3e38};
    for (int64_t cell = 0; cell < array.Count(); ++cell) {
      for (const double value : odd) {
        Values values = sound.values();
        values[cell] = value;
        argument->value = Tensor(array.dtype, array.shape, values);
        refused += !RunOp(op, spoilt).error.empty();
      }
    }
  }
  return refused;
}

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_TEST_TEXTS_H_
