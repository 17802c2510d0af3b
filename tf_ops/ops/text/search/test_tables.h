// A small decoder that uses every table, for the tests of the kernels.

#ifndef TF_OPS_OPS_TEXT_SEARCH_TEST_TABLES_H_
#define TF_OPS_OPS_TEXT_SEARCH_TEST_TABLES_H_

#include <regex>
#include <string>
#include <vector>

#include "tf_ops/ngram/estimate.h"
#include "tf_ops/ngram/model.h"
#include "tf_ops/ops/text/common/test_texts.h"
#include "tf_ops/ops/text/search/op.h"

namespace seqops::text::search {

inline const Strings kPieces = {"", " ", "a", "b"};
inline constexpr double kAlpha = 0.7, kBeta = 0.5, kOffset = -2,
                        kHotwordScore = 3;

// The words are a, b and ab, the hotword is "a b", and the pattern is [ab ]*b.
class Tables {
 public:
  Tables() {
    const auto estimator = ngram::MakeEstimator(3);
    EXPECT_TRUE(estimator->Read("a b ab\nab a b\nb b").ok());
    const auto allocate = [&](int64_t size) {
      cells_.resize(size);
      return cells_.data();
    };
    EXPECT_TRUE(estimator->Finish(allocate).ok());
    EXPECT_TRUE(model_.Open({cells_.data(), int64_t(cells_.size())}).ok());
  }

  Arguments With(double threshold, Arguments arguments) {
    const auto id = [&](auto word) -> double { return model_.FindWord(word); };
    const double a = WordNode::BitOf('a'), b = WordNode::BitOf('b');
    const std::vector<int32_t> cells(cells_.begin(), cells_.end());
    // clang-format off
    arguments.insert(arguments.end(), {
        {kLanguageModel, List(kInt, Values(cells.begin(), cells.end()))},
        {kWords, Rows(kInt, 6, {0,   1, 3, -1,       0,  a + b,
                                'a', 3, 4, id("a"),  1,  b,
                                'b', 4, 4, id("b"),  1,  0,
                                'b', 4, 4, id("ab"), -1, 0})},
        {kWordLogProbs, List(kFloat, {-0.5, -0.7, -0.5, -0.7})},
        {kHotNodes, Rows(kFloat, 3, {-0.5, 0,   0.5,
                                     -0.5, 0.5, 0.5})},
        {kPhrases, Rows(kInt, 5, {0, 1, 2, 0, 0,
                                  1, 2, 3, 0, 0,
                                  2, 3, 3, 0, 1})},
        {kPhraseProgress, List(kFloat, {0, 0.5, 0})},
        {kPattern, Rows(kInt, 4, {0, 0, 0, 1,
                                  1, 0, 0, 1})},
        {kWeights, List(DType::kFloat64,
                        {kAlpha, kBeta, kOffset, kHotwordScore, threshold})}});
    // clang-format on
    return WithPieces(kPieces, arguments);
  }

  // The terms of a text's score that do not come from the logits.
  double TermsOf(const std::string& text, bool has_lexicon) {
    const auto count = [&](const std::regex& regex) {
      return std::distance(
          std::sregex_iterator(text.begin(), text.end(), regex), {});
    };
    const int words = count(word_), unknown = words - count(known_word_);
    if (text.empty() || text.back() != 'b' || (has_lexicon && unknown)) {
      return -INFINITY;
    }
    const double log10 =
        model_.ScoreSentence(text, true, true) + kOffset * unknown;
    return kAlpha * M_LN10 * log10 + kBeta * words +
           kHotwordScore * count(hotword_);
  }

 private:
  const std::regex word_{"[ab]+"}, known_word_{R"(\b(a|b|ab)\b)"},
      hotword_{R"(\ba b\b)"};
  std::vector<uint32_t> cells_;
  ngram::Model model_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_TEST_TABLES_H_
