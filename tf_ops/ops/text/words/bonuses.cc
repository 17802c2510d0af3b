#include "tf_ops/ops/text/words/bonuses.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tf_ops/ops/text/common/scripts.h"

namespace seqops::text {
namespace {

// Further letters make a word no rarer: a long word of the language still turns
// up about once in a million words.
constexpr double kMostLetters = 6;

}  // namespace

// Without the list, a word of n letters would turn up about once in 10^n words.
// The listed words also share one word in a hundred among them.
double HotwordBonus(std::u32string_view hotword, int64_t hotwords) {
  double size = 0;
  for (const char32_t code : hotword) {
    size += code == ' ' ? 0 : LettersOf(code);
  }
  size = std::min(size, kMostLetters);
  // The limit of 1 for each letter keeps a short list from overruling speech.
  return std::min(std::log1p(std::pow(10.0, size) / (100.0 * hotwords)), size);
}

// About half of a model's words were seen once, so the median stands for a rare
// word. That pays for the first half of an average word. Each further letter
// costs what the model's own words do for a character, so that it hardly pays
// to join two words. This cost says "probably no word", which holds only as far
// as the model has seen the language. The share of its commoner half measures
// that, as Good and Turing's estimate does.
UnknownWordCosts CostsFor(std::vector<KnownWord> words) {
  std::sort(words.begin(), words.end(), [](const auto& a, const auto& b) {
    return std::pair(a.log_prob, a.letters) < std::pair(b.log_prob, b.letters);
  });
  const size_t half = words.size() / 2;
  double total = 0, commoner = 0, characters = 0, log_probs = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    const double share =
        std::pow(10.0, words[i].log_prob - words.back().log_prob);
    total += share;
    commoner += i >= half ? share : 0;
    characters += share * (words[i].letters + 1);
    log_probs += share * words[i].log_prob;
  }
  const double median =
      (words[half].log_prob + words[(words.size() - 1) / 2].log_prob) / 2;
  return {static_cast<float>(median),
          static_cast<float>(characters / total / 2),
          static_cast<float>(commoner / total * log_probs / characters)};
}

}  // namespace seqops::text
