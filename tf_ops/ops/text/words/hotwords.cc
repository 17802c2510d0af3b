#include "tf_ops/ops/text/words/hotwords.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tf_ops/core/limits.h"
#include "tf_ops/ngram/model.h"
#include "tf_ops/ops/text/words/bonuses.h"

namespace seqops::text {
namespace {

constexpr float kLeast = -kLargestWeight;

// The part of a hotword's worth that its first `count` words spell. Nothing is
// promised for a hotword that costs.
double ShareOf(const std::vector<Word>& words, int32_t worth, size_t count) {
  double spelt = 0, letters = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    letters += words[i].size();
    spelt += i < count ? words[i].size() : 0;
  }
  return std::max(worth, 0) * spelt / letters;
}

int32_t ToWorth(int64_t worth) {
  return std::clamp<int64_t>(worth, -kLargestIndex, kLargestIndex);
}

}  // namespace

Status HotwordSources::Expect(ShapeInference& shapes, int axis) {
  const auto next = [&] { return Axis::NeverPadded(axis++, "rows"); };
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kOwnHotwords, {next()}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kOwnWorths, {next()}));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<PhraseNode>(shapes, kParts, next()));
  SEQOPS_RETURN_IF_ERROR(ExpectRows<WordNode>(shapes, kKnownWords, next()));
  return ExpectRows<Character>(shapes, kFolding, next());
}

Hotwords::Hotwords(const HotwordSources& sources)
    : sources_(sources),
      vocabulary_(Vocabulary::Read(sources.call)),
      speller_(vocabulary_, sources.call[kClassIsWord], sources.parts),
      tables_(sources.tables) {}

Status Hotwords::Read(View<const int32_t> more, bool skips_own) {
  const Call& call = sources_.call;
  SEQOPS_RETURN_IF_ERROR(
      FoldList(RowsOf<int32_t>(call[kOwnHotwords]), own_text_));
  SEQOPS_RETURN_IF_ERROR(FoldList(more, more_text_));
  Examples missing;
  AddLines(own_text_, RowsOf<int32_t>(call[kOwnWorths]),
           skips_own ? nullptr : &missing);
  AddLines(more_text_, {}, &missing);
  if (missing.count() > 0) {
    return Status::Invalid("The vocabulary cannot spell ", missing.count(),
                           " of the hotwords, such as ", missing.text(), ".",
                           CaseHint(call));
  }
  for (auto& [words, phrase] : phrases_) {
    if (phrase.worth != kNoWorth) continue;
    phrase.worth = call[kUsualWorth] != kNoWorth
                       ? ToWorth(call[kUsualWorth])
                       : std::lrint(HotwordBonus(phrase.line, phrases_.size()) /
                                    kBonusUnit);
  }
  return {};
}

Status Hotwords::FoldList(View<const int32_t> list,
                          std::u32string& text) const {
  const auto table = RowsOf<Character>(sources_.call[kFolding]);
  // A decoder's own list was checked as it was made.
  const bool is_own = &text == &own_text_;
  HostVector<FoldedLetter> letters;
  int64_t room = kMostHotwordLetters;
  for (const int32_t* first = list.begin(); first < list.end();) {
    const int32_t* last = std::find(first, list.end(), kEndOfHotword);
    const int64_t size = std::count_if(
        first, last, [](int32_t byte) { return (byte & 0xc0) != 0x80; });
    if (!is_own && size > kLongestEntry) {
      return Status::Invalid("hotwords has an entry of ", size,
                             " characters, but the limit is ", kLongestEntry,
                             ".");
    }
    if (!is_own && (room -= size + (size > 0)) < 0) {
      return Status::Invalid("hotwords may have at most ", kMostHotwordLetters,
                             " characters in all.");
    }
    Fold(table, {first, last - first}, /*in_bytes=*/true, letters);
    for (const FoldedLetter& letter : letters) {
      text += letter.role == Role::kWordEnd ? kSpace : letter.code;
    }
    text += '\n';
    first = last + (last != list.end());
  }
  return {};
}

void Hotwords::AddLines(Word lines, View<const int32_t> worths,
                        Examples* missing) {
  for (int64_t i = 0; !lines.empty(); ++i) {
    const Word line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(line.size() + 1);
    std::vector<Word> words;
    bool can_spell = true;
    for (const Word run : Split(line, U" ")) {
      std::vector<Word> of_run = speller_.WordsOf(run);
      words.insert(words.end(), of_run.begin(), of_run.end());
      const bool fits = speller_.CanSpellAll(of_run);
      can_spell &= fits;
      if (fits && sources_.call[kHasLexicon]) runs_.push_back(of_run);
    }
    if (!can_spell && missing) missing->Add(line);
    if (!can_spell || words.empty()) continue;
    int32_t& worth =
        phrases_.try_emplace(std::move(words), Phrase{line, kNoWorth})
            .first->second.worth;
    if (i < worths.size()) worth = std::max(worth, worths[i]);
  }
}

Status Hotwords::LookUp(std::map<Word, Entry>& entries) const {
  if (!sources_.has_model) return {};
  ngram::Model model;
  SEQOPS_RETURN_IF_ERROR(
      model.Open(RowsOf<uint32_t>(sources_.call[kLanguageModel])));
  const auto log_prob_of = [&](ngram::Id id) {
    return std::max(kLeast, model.WeightsOf(0, id).log_prob);
  };
  const Grafted known(sources_.known_words.size() > 0
                          ? sources_.known_words
                          : sources_.tables.words.stock());
  const View<const int32_t> twins = sources_.twins;
  const auto folding = RowsOf<Character>(sources_.call[kFolding]);
  for (auto& [word, entry] : entries) {
    for (const Word form : FormsOf(word, folding)) {
      const int32_t node = known.Find(form);
      entry.id = node < 0 ? 0 : std::max(known[node].word, 0);
      if (node == kDamagedChild || uint32_t(entry.id) >= model.size(0).entries)
        return Damaged(kWords);
      if (entry.id != 0) break;
    }
    const bool is_rare = entry.id == 0 && sources_.rare_log_prob != 0;
    entry.log_prob = is_rare ? sources_.rare_log_prob : log_prob_of(entry.id);
    for (int32_t id = entry.id;
         id < twins.size() && twins[id] > 0 && twins[id] < id;) {
      entry.log_prob = Log10Add(entry.log_prob, log_prob_of(id = twins[id]));
    }
  }
  return {};
}

Status Hotwords::GraftWords() {
  std::map<Word, Entry> found;
  for (const auto& run : runs_) {
    for (const Word word : run) found[word];
  }
  for (const auto& [words, phrase] : phrases_) {
    for (size_t i = 0; i < words.size(); ++i) {
      // Even a word that is promised nothing has to be followed as a hotword's.
      double& share = found[words[i]].share;
      share = std::max({share, 1e-9,
                        ShareOf(words, phrase.worth, i + 1) -
                            ShareOf(words, phrase.worth, i)});
    }
  }
  SEQOPS_RETURN_IF_ERROR(LookUp(found));
  std::vector<Word> words;
  std::vector<Entry> entries;
  for (const auto& [word, entry] : found) {
    words.push_back(word);
    entries.push_back(entry);
  }

  const View<const WordNode> stock = tables_.words.stock();
  const View<const float> stock_log_probs = tables_.word_log_probs.stock();
  words_ = Grafts<WordNode>(stock, words, kNewWordNode);
  if (words_.is_damaged) return Damaged(kWords);
  MarkChildren(words_);
  for (size_t i = 0; i < entries.size(); ++i) {
    const bool is_unknown = entries[i].id == 0 && entries[i].share > 0;
    words_.nodes[words_.ends[i]].word =
        is_unknown ? WordNode::kUnknownHotword : entries[i].id;
  }
  const HostVector<double> best = words_.BestBelow(
      [&](size_t i) { return entries[i].id ? entries[i].log_prob : kLeast; });
  for (size_t node = 0; node < best.size(); ++node) {
    const int32_t origin = words_.origins[node];
    word_log_probs_.push_back(std::max<float>(
        best[node], origin < 0 ? kLeast : stock_log_probs[origin]));
  }
  tables_.words = {stock, ViewOf(words_.nodes)};
  tables_.word_log_probs = {stock_log_probs, ViewOf(word_log_probs_)};
  tables_.origins = ViewOf(words_.origins);
  // Among children that are out of order, a word may not be found again.
  for (size_t i = 0; i < words.size(); ++i) {
    if (tables_.words.Find(words[i]) != stock.size() + words_.ends[i]) {
      return Damaged(kWords);
    }
  }
  if (empty()) return {};
  AddHotNodes(words, entries);
  AddPhrases();
  return {};
}

void Hotwords::AddHotNodes(const std::vector<Word>& words,
                           const std::vector<Entry>& entries) {
  // The most letters of a hotword that one class spells.
  size_t stride = 1;
  for (const Word word : words) {
    stride = std::max(stride, speller_.LongestPartIn(word));
  }
  const HostVector<double> per_letter = words_.BestBelow(
      [&](size_t i) { return entries[i].share / words[i].size(); });
  const HostVector<double> log_probs = words_.BestBelow([&](size_t i) {
    return entries[i].share > 0 ? entries[i].log_prob : kLeast;
  });
  auto& nodes = words_.nodes;
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (per_letter[node] <= 0) continue;
    const float progress = words_.depths[node] * per_letter[node];
    nodes[node].hot = hot_nodes_.size();
    hot_nodes_.push_back({float(log_probs[node]), progress, progress});
    int32_t above = words_.parents[node];
    for (size_t i = 0; i < stride && above >= 0; ++i) {
      float& next = hot_nodes_[nodes[above].hot].next_progress;
      next = std::max(next, progress);
      above = words_.parents[above];
    }
  }
  tables_.hot_nodes = ViewOf(hot_nodes_);
}

void Hotwords::AddPhrases() {
  std::vector<std::pair<std::u32string, const Phrases::value_type*>> sorted;
  for (const auto& phrase : phrases_) {
    std::u32string key;
    for (const Word word : phrase.first) key += tables_.words.Find(word);
    sorted.emplace_back(std::move(key), &phrase);
  }
  std::sort(sorted.begin(), sorted.end());
  std::vector<Word> keys;
  for (const auto& [key, phrase] : sorted) keys.push_back(key);
  auto& trie = phrase_trie_ = Grafts<PhraseNode>({}, keys);

  auto& nodes = trie.nodes;
  auto& progress = phrase_progress_;
  progress.resize(nodes.size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    const auto& [words, phrase] = *sorted[i].second;
    // A finished hotword has already earned its bonus, so it has no progress.
    nodes[trie.ends[i]].worth = phrase.worth;
    for (int32_t node = trie.parents[trie.ends[i]]; node > 0;
         node = trie.parents[node]) {
      progress[node] = std::max<float>(
          progress[node], ShareOf(words, phrase.worth, trie.depths[node]));
    }
  }
  const Grafted automaton(ViewOf(nodes));
  for (size_t node = 1; node < nodes.size(); ++node) {
    int32_t& fallback = nodes[node].fallback;
    for (int32_t suffix = trie.parents[node]; suffix > 0 && fallback == 0;) {
      suffix = nodes[suffix].fallback;
      fallback = std::max(automaton.ChildOf(suffix, nodes[node].label), 0);
    }
    nodes[node].worth =
        ToWorth(int64_t{nodes[node].worth} + nodes[fallback].worth);
    progress[node] = std::max(progress[node], progress[fallback]);
  }
  tables_.phrases = ViewOf(nodes);
  tables_.phrase_progress = ViewOf(progress);
}

Status Hotwords::GraftRunsAndTokens() {
  if (tables_.rich_tokens) {
    rich_tokens_ =
        FindRichTokens(vocabulary_, tables_.words, *tables_.rich_tokens);
    tables_.rich_tokens.reset();
    if (rich_tokens_) tables_.rich_tokens = ViewOf(*rich_tokens_);
  }
  const View<const PhraseNode> stock = tables_.runs.stock();
  if (stock.size() == 0 && !HasSeveralWords(runs_)) return {};
  std::vector<std::u32string> keys;
  for (const auto& run : runs_) keys.push_back(RunKeyOf(run, tables_));
  // The lexicon needed no runs so far, since each of its words is one.
  const View<const WordNode> words = tables_.words.stock();
  for (int32_t node = 0; stock.size() == 0 && node < words.size(); ++node) {
    if (words[node].word != WordNode::kNoWord) keys.emplace_back(1, node);
  }
  run_trie_ = GraftSet(stock, {keys.begin(), keys.end()});
  tables_.runs = {stock, ViewOf(run_trie_.nodes)};
  return run_trie_.is_damaged ? Damaged(kRuns) : Status();
}

std::u32string RunKeyOf(const std::vector<Word>& run,
                        const WordTables& tables) {
  std::u32string key;
  for (const Word word : run) key += tables.RunLabelOf(tables.words.Find(word));
  return key;
}

bool HasSeveralWords(const std::vector<std::vector<Word>>& runs) {
  return std::any_of(runs.begin(), runs.end(),
                     [](const auto& run) { return run.size() > 1; });
}

}  // namespace seqops::text
