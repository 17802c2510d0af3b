#include "tf_ops/ops/text/tables/word_lists.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/utf8.h"
#include "tf_ops/ngram/model.h"
#include "tf_ops/ops/text/words/hotwords.h"

namespace seqops::text::tables {
namespace {

// A vocabulary in the wrong case can still spell a few words, such as "I", but
// not this share.
constexpr double kLeastSpellable = 0.1;

constexpr char kNoSeparator[] =
    "No class ends a word, so each text would be one word. Set word_separator "
    "to the class that does, such as '|', or to None if each class is a word.";

Word TextOf(const Array& codes) {
  return {codes.As<const char32_t>(), static_cast<size_t>(codes.shape[0])};
}

bool IsMarker(std::string_view word) {
  return word == "<s>" || word == "</s>" || word == "<unk>" || word == "<S>" ||
         word == "</S>";
}

void SortOut(std::vector<Entry>& entries) {
  std::sort(entries.begin(), entries.end(),
            [](auto& a, auto& b) { return a.word < b.word; });
  const auto same = [](auto& a, auto& b) { return a.word == b.word; };
  entries.erase(std::unique(entries.begin(), entries.end(), same),
                entries.end());
}

class Reader {
 public:
  Reader(const Call& call, WordLists& lists)
      : call_(call),
        lists_(lists),
        speller_(Vocabulary::Read(call), call[kClassIsWord],
                 ViewOf(lists.parts.trie)),
        folding_(RowsOf<Character>(call[kFolding])),
        ends_words_(lists.parts.end_words || call[kClassIsWord]) {}

  Status Read() {
    if (!ends_words_ && speller_.CanSpell(U"|")) {
      SEQOPS_RETURN_IF_ERROR(Refuse(kNoSeparator));
    }
    SEQOPS_RETURN_IF_ERROR(ReadModel());
    if (call_[kHasLexicon]) SEQOPS_RETURN_IF_ERROR(ReadLexicon());
    for (const auto& [word, entry] : known_) lists_.known.push_back(entry);
    SortOut(lists_.known);
    SortOut(lists_.lexicon);
    return {};
  }

 private:
  Status ReadModel() {
    const Array& table = call_[kLanguageModel];
    if (table.shape[0] == 0) return {};
    ngram::Model model;
    SEQOPS_RETURN_IF_ERROR(model.Open(RowsOf<uint32_t>(table)));
    const std::vector<Word> words = Split(TextOf(call_[kModelWords]), U"\n");
    if (words.size() != model.size(0).entries) return Damaged(kModelWords);
    const auto log_prob_of = [&](ngram::Id id) {
      return std::max<float>(model.WeightsOf(0, id).log_prob, -kLargestWeight);
    };

    std::vector<KnownWord> real;
    Examples missing, too_long;
    // Few of a Chinese model's words are one character, but those are the
    // common ones. So words are also counted by their probabilities.
    double mass = 0, missing_mass = 0, long_mass = 0;
    for (ngram::Id id = 1; id < words.size(); ++id) {
      const std::string_view spelling = model.Spelling(id);
      // A word that was all punctuation has become a space.
      if (IsMarker(spelling) || words[id] == U" ") continue;
      const Entry entry = {words[id], int32_t(id), log_prob_of(id)};
      const bool can_spell = speller_.CanSpell(entry.word);
      if (can_spell) AddKnown(entry, words.size());
      real.push_back({entry.log_prob, int64_t(entry.word.size())});
      const double probability = std::pow(10.0, entry.log_prob) + 1e-300;
      mass += probability;
      if (can_spell) continue;
      missing.Add(spelling);
      missing_mass += probability;
      if (speller_.WordsOf(entry.word).size() == 1) continue;
      too_long.Add(spelling);
      long_mass += probability;
    }
    if (real.empty()) return model.status();
    if (long_mass > kLeastSpellable * mass) {
      SEQOPS_RETURN_IF_ERROR(Refuse(
          "Each character is a word here, as with word_separator=None. So ",
          too_long.count(), " of the language model's words, such as ",
          too_long.text(),
          ", can never be read. Put spaces between their "
          "characters, or train it on tokens."));
    }
    if (std::min(missing_mass / mass, 1.0 * missing.count() / real.size()) >
        1 - kLeastSpellable) {
      return Unspellable("language model", missing, real.size());
    }
    if (!ends_words_ && HasPairsOfWords(model)) {
      SEQOPS_RETURN_IF_ERROR(Refuse(kNoSeparator));
    }
    if (call_[kScoresUnknown]) lists_.costs = CostsFor(std::move(real));
    return model.status();
  }

  void AddKnown(Entry entry, size_t ids) {
    const auto [place, is_new] = known_.try_emplace(entry.word, entry);
    if (is_new) return;
    lists_.twins.resize(ids);
    lists_.twins[entry.id] = place->second.id;
    entry.log_prob = Log10Add(entry.log_prob, place->second.log_prob);
    place->second = entry;
  }

  static bool HasPairsOfWords(ngram::Model& model) {
    if (model.order() < 2) return false;
    std::vector<ngram::Key> pairs(model.size(1).entries);
    model.ListKeys(1, pairs.data());
    return std::any_of(pairs.begin(), pairs.end(), [&](ngram::Key pair) {
      return !IsMarker(model.Spelling(pair.context)) &&
             !IsMarker(model.Spelling(pair.word));
    });
  }

  Status ReadLexicon() {
    std::vector<Word> words = Split(TextOf(call_[kLexicon]), U" ");
    std::sort(words.begin(), words.end());
    words.erase(std::unique(words.begin(), words.end()), words.end());
    if (words.empty() && RowsOf<int32_t>(call_[kOwnHotwords]).size() == 0) {
      return Status::Invalid(
          "lexicon has no words. For any word to be allowed, it must be None.");
    }
    Examples missing;
    for (const Word word : words) {
      if (int64_t(word.size()) > kLongestEntry) {
        SEQOPS_RETURN_IF_ERROR(Refuse("lexicon has a word of ", word.size(),
                                      " characters, but the limit is ",
                                      kLongestEntry, "."));
      }
      if (!AddRun(word)) missing.Add(word);
    }
    if (missing.count() > (1 - kLeastSpellable) * words.size()) {
      return Unspellable("lexicon", missing, words.size());
    }
    // The lexicon's "Mr" also allows "Mr.", which the model may have.
    const auto is_listed = [&](Word word) {
      return std::binary_search(words.begin(), words.end(), word);
    };
    for (const auto& [word, entry] : known_) {
      const std::vector<Word> forms = FormsOf(word, folding_);
      if (std::any_of(forms.begin() + 1, forms.end(), is_listed)) AddRun(word);
    }
    return {};
  }

  // Returns whether the run can be spelt.
  bool AddRun(Word run) {
    std::vector<Word> words = speller_.WordsOf(run);
    if (!speller_.CanSpellAll(words)) return false;
    for (const Word word : words) lists_.lexicon.push_back(EntryOf(word));
    lists_.runs.push_back(std::move(words));
    return true;
  }

  Entry EntryOf(Word word) const {
    for (const Word form : FormsOf(word, folding_)) {
      const auto found = known_.find(form);
      if (found == known_.end()) continue;
      return {word, found->second.id, found->second.log_prob};
    }
    return {word, 0, 0};
  }

  template <typename... Texts>
  Status Refuse(const Texts&... parts) const {
    return call_[kSkipsUnspellable] ? Status() : Status::Invalid(parts...);
  }

  Status Unspellable(const char* source, const Examples& missing,
                     int64_t total) const {
    return Status::Invalid("The vocabulary can spell only ",
                           total - missing.count(), " of the ", source, "'s ",
                           total, " words, and not ", missing.text(), ".",
                           CaseHint(call_));
  }

  const Call& call_;
  WordLists& lists_;
  const Speller speller_;
  const View<const Character> folding_;
  // Whether a text can have more than one word.
  const bool ends_words_;
  // The model's words that can be spelt.
  std::unordered_map<Word, Entry> known_;
};

Status Infer(const Call&, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(Vocabulary::Expect(shapes));
  int axis = kFirstFreeAxis;
  SEQOPS_RETURN_IF_ERROR(ExpectRows<Letter>(
      shapes, kCharacters, Axis::NeverPadded(axis++, "ranges")));
  for (const Input& text : {kLanguageModel, kModelWords, kLexicon}) {
    SEQOPS_RETURN_IF_ERROR(
        shapes.Expect(text, {Axis::NeverPadded(axis++, "size")}));
  }
  return HotwordSources::Expect(shapes, axis);
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "WordTables",
      {kLetters, kPieceLimits, kCharacters, kLanguageModel, kModelWords,
       kLexicon, kOwnHotwords, kOwnWorths, kParts, kKnownWords, kFolding},
      {},
      {kClassIsWord, kInBytes, kSplits, kHasLexicon, kUsualWorth,
       kScoresUnknown, kIgnoreCase, kSkipsUnspellable},
      Infer};
  return *op;
}

Status WordLists::Read(const Call& call) {
  SEQOPS_RETURN_IF_ERROR(ShapeInference(call).Run());
  SEQOPS_RETURN_IF_ERROR(Vocabulary::Read(call).CheckValues());
  parts = Parts(Vocabulary::Read(call));
  return Reader(call, *this).Read();
}

}  // namespace seqops::text::tables
