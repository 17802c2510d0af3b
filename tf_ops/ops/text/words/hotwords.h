// Adds hotwords to the tables of words. A decoder does that once for its own,
// and a search again if its call brings more. The time depends only on the
// hotwords, since they are grafted onto the tables.

#ifndef TF_OPS_OPS_TEXT_WORDS_HOTWORDS_H_
#define TF_OPS_OPS_TEXT_WORDS_HOTWORDS_H_

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "tf_ops/ops/text/common/folding.h"
#include "tf_ops/ops/text/words/speller.h"
#include "tf_ops/ops/text/words/tables.h"

namespace seqops::text {

// A list of hotwords is their UTF-8, with this between them. It is in no UTF-8.
inline constexpr int32_t kEndOfHotword = 0xff;
// In place of a worth, it asks for the usual one, or for the rule of bonuses.h.
inline constexpr int32_t kNoWorth = std::numeric_limits<int32_t>::min();

// [bytes] The decoder's own list.
inline constexpr Input kOwnHotwords =
    Input{"own_hotwords", {"Town_hotwords", {DType::kInt32}}}.Optional();
// [hotwords] The worth of each of those.
inline constexpr Input kOwnWorths =
    Input{"own_worths", {"Town_worths", {DType::kInt32}}}.Optional();
inline constexpr Attr<int64_t> kUsualWorth = {"usual_worth", kNoWorth};
// [part nodes][PhraseNode] See Parts.
inline constexpr Input kParts =
    Input{"parts", {"Tparts", {DType::kInt32}}}.Optional();
// [model nodes][WordNode] If `words` has only a lexicon's, the model's words.
inline constexpr Input kKnownWords =
    Input{"known_words", {"Tknown_words", {DType::kInt32}}}.Optional();

// What hotwords are added to, and all else that they depend on.
struct HotwordSources {
  // Checks the inputs above, and `folding`. They take kAxes axes from `axis`.
  static constexpr int kAxes = 5;
  static Status Expect(ShapeInference& shapes, int axis);

  const Call& call;
  WordTables tables;
  View<const PhraseNode> parts;
  View<const WordNode> known_words;
  View<const int32_t> twins;
  // As the attribute. It counts only with a model of words.
  float rare_log_prob;
  bool has_model;
};

class Hotwords {
 public:
  explicit Hotwords(const HotwordSources& sources);
  Hotwords(const Hotwords&) = delete;

  // Reads the decoder's own hotwords and some more. One that cannot be spelt is
  // an error, or with `skips_own` is left out if it is the decoder's.
  Status Read(View<const int32_t> more, bool skips_own);
  bool empty() const { return phrases_.empty(); }
  // The words of each part between a hotword's spaces. They pass any lexicon.
  const std::vector<std::vector<Word>>& runs() const { return runs_; }

  // These fill in tables(), the first all but its runs and its rich tokens.
  Status GraftWords();
  Status GraftRunsAndTokens();
  const WordTables& tables() const { return tables_; }

 private:
  struct Phrase {
    Word line;
    int32_t worth;
  };
  using Phrases = std::map<std::vector<Word>, Phrase>;
  // A word of the hotwords.
  struct Entry {
    // Its highest id in the language model, or 0, and its log10 probability.
    int32_t id = 0;
    float log_prob = 0;
    // The most of a hotword's worth that it stands for.
    double share = 0;
  };

  // Appends each hotword's folded words to `text`, and then a line's end.
  Status FoldList(View<const int32_t> list, std::u32string& text) const;
  void AddLines(Word lines, View<const int32_t> worths, Examples* missing);
  Status LookUp(std::map<Word, Entry>& entries) const;
  void AddHotNodes(const std::vector<Word>& words,
                   const std::vector<Entry>& entries);
  void AddPhrases();

  const HotwordSources sources_;
  const Vocabulary vocabulary_;
  const Speller speller_;
  std::u32string own_text_, more_text_;
  Phrases phrases_;
  std::vector<std::vector<Word>> runs_;

  Grafts<WordNode> words_;
  Grafts<PhraseNode> phrase_trie_, run_trie_;
  HostVector<float> word_log_probs_, phrase_progress_;
  HostVector<HotNode> hot_nodes_;
  std::optional<HostVector<int32_t>> rich_tokens_;
  WordTables tables_;
};

// Returns the labels of some words among the runs.
std::u32string RunKeyOf(const std::vector<Word>& run, const WordTables& tables);
// Whether a lexicon with these entries needs the table of runs.
bool HasSeveralWords(const std::vector<std::vector<Word>>& runs);

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_WORDS_HOTWORDS_H_
