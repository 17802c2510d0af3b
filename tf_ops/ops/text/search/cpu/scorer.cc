#include "tf_ops/ops/text/search/cpu/scorer.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/core/limits.h"

// With a sanitiser's checks in all that is inlined, GCC would take many
// minutes for this file.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SEQOPS_FLATTEN
#else
#define SEQOPS_FLATTEN [[gnu::flatten]]
#endif

namespace seqops::text::search {

Scorer::Scorer(const Settings& settings)
    : settings_(settings),
      model_(settings.language_model, settings.twins),
      tokens_(settings.vocabulary.classes()) {
  if (model_.is_open()) ReadWeights();
  telling_letters_ =
      std::fmin(std::fmax(std::ceil(settings.free_letters), 0), kLargestIndex);
  double most_worth = 0;
  for (int64_t i = 0; i < settings.tables.phrases.size(); ++i) {
    most_worth =
        std::max(most_worth, double{settings.tables.phrase_progress[i]} +
                                 settings.tables.phrases[i].worth);
  }
  most_of_hotword_ = std::max(settings.weights.hotword_score, 0.0) * most_worth;
  between_words_ = GuessAt(Prefix::kBetweenWords, 0, {});
  settings.tables.rich_tokens ? DescribeRich() : DescribeAll();
}

void Scorer::ReadWeights() {
  const Weights& weights = settings_.weights;
  rare_log_prob_ = models_unknown_ = model_.UnknownLogProb();
  if (settings_.rare_log_prob != 0) rare_log_prob_ = settings_.rare_log_prob;
  unknown_log_prob_ = rare_log_prob_ + weights.unknown_offset;
  const double most_of_offset =
      std::max(weights.alpha * M_LN10 * weights.unknown_offset, 0.0);
  scores_tokens_ = settings_.token_ids.size() > 0;
  scores_words_ = !scores_tokens_;
  model_weight_ = scores_words_ ? weights.alpha * M_LN10 : 0;
  word_bonus_ = weights.beta;
  most_of_word_ = word_bonus_ + scores_words_ * most_of_offset;
  most_of_token_ = 2 * scores_tokens_ * most_of_offset;
}

Prefix Scorer::Begin() {
  model_.Begin();
  Prefix prefix;
  LookAhead(prefix);
  return prefix;
}

SEQOPS_FLATTEN void Scorer::MakeStep(int32_t node, int32_t label,
                                     int32_t letters, Step& step) {
  if (node != Prefix::kOffTrie) {
    node = ChildOf(settings_.tables.words, kWords, node, label);
  }
  step.guess = GuessAt(node, letters, {});
  if (step.guess.trie_bits == 0) return;
  // The next letter will read the node's children.
  const WordTables& tables = settings_.tables;
  const uint32_t child = tables.words[node].first_child;
  if (child >= tables.words.size()) return;
  __builtin_prefetch(&tables.words[child]);
  __builtin_prefetch(&tables.word_log_probs[child]);
}

SEQOPS_FLATTEN bool Scorer::AppendPiece(int32_t token, Prefix& prefix) {
  const bool had_space = prefix.IsSpaceDue() && prefix.bytes.state() == 0;
  if (scores_tokens_) ScoreToken(token, prefix);
  const auto append = [&](const Letter& letter) {
    return AppendLetter(letter, prefix);
  };
  if (!settings_.vocabulary.Spell(token, prefix.bytes, append)) return false;
  if (scores_tokens_ && !had_space && prefix.IsSpaceDue() &&
      IsOnlyASpace(token)) {
    prefix.spacing = Prefix::Spacing::kSpaceOwed;
  }
  if (settings_.class_is_word && prefix.IsInAWord()) {
    if (!EndWord(prefix)) return false;
    prefix.cuts_hash = Mix(prefix.cuts_hash, prefix.text_hash);
  }
  LookAhead(prefix);
  return damaged_ == nullptr;
}

std::optional<double> Scorer::End(Prefix& prefix) {
  if (!EndCharacter(prefix)) return std::nullopt;
  const Matrix<const int32_t> pattern = settings_.pattern;
  const bool matches =
      pattern.rows() == 0 || pattern[prefix.pattern][kAcceptsColumn];
  if (!matches || !EndWord(prefix) || !runs_.MayEnd(prefix.run)) {
    return std::nullopt;
  }
  if (!model_.is_open()) return prefix.settled;
  return prefix.settled +
         settings_.weights.alpha * M_LN10 *
             model_.Ask(prefix.history, model_.sentence_end()).log_prob;
}

SEQOPS_FLATTEN void Scorer::Sharpen(Prefix& prefix) {
  Prefix ended = prefix;
  prefix.rise[kBreaks] =
      EndWord(ended) ? ended.settled + PhraseCredit(ended) - prefix.outlook
                     : -INFINITY;
  prefix.is_sharp = true;
}

uint64_t Scorer::ContextOf(const Prefix& prefix) const {
  uint64_t context = Mix(model_.KeyOf(prefix.history) * kGoldenRatio,
                         Pair(prefix.phrase, prefix.pattern));
  context = Mix(context, Pair(prefix.bytes.state(), prefix.run));
  if (const Edges& edges = prefix.edges; edges.any()) {
    context = Mix(Mix(context, Pair(edges.opened, edges.marks)),
                  Pair(edges.match, edges.hot_match));
  }
  return context;
}

Status Scorer::status() const {
  if (damaged_) return Damaged(*damaged_);
  return model_.status();
}

template <typename Node>
int32_t Scorer::ChildOf(const Grafted<Node>& trie, const Input& table,
                        int32_t parent, int32_t label) {
  const int32_t child = trie.ChildOf(parent, label);
  if (child == kDamagedChild) Fail(table);
  return std::max(child, kNoChild);
}

int32_t Scorer::FollowWord(const Letter& letter, int32_t node) {
  if (settings_.tables.words.size() == 0) return Prefix::kOffTrie;
  for (int i = 0; i < 3 && node != Prefix::kOffTrie; ++i) {
    if (i > 0 && letter.folded[i] == 0) break;
    const WordNode& parent = settings_.tables.words[node];
    if (!(parent.child_bits & WordNode::BitOf(letter.folded[i]))) {
      return Prefix::kOffTrie;
    }
    node = ChildOf(settings_.tables.words, kWords, node, letter.folded[i]);
  }
  return node;
}

bool Scorer::AppendLetter(const Letter& letter, Prefix& prefix) {
  using Spacing = Prefix::Spacing;
  if (letter.code == kSpace) {
    if (prefix.spacing == Spacing::kInText) prefix.spacing = Spacing::kSpaceDue;
    // The space must lead on in the pattern, or be left off the end of a match.
    if (prefix.IsSpaceDue() && settings_.pattern.rows() > 0) {
      const View<const int32_t> state = settings_.pattern[prefix.pattern];
      if (state[kSpaceColumn] < 0 && !state[kAcceptsColumn]) return false;
    }
    return EndWord(prefix);
  }
  if (prefix.IsSpaceDue()) {
    if (!FollowPattern(kSpaceColumn, prefix)) return false;
    prefix.Spell(kSpace);
  }
  if (!FollowPattern(letter.column, prefix)) return false;
  prefix.spacing = Spacing::kInText;
  prefix.Spell(letter.code);
  if (letter.EndsAWord()) return EndWord(prefix);
  const bool is_alone = StandsAlone(letter.code, settings_.vocabulary.splits);
  if (is_alone && !EndWord(prefix)) return false;
  AddToWord(letter, prefix);
  if (is_alone) return EndWord(prefix);
  return !settings_.has_lexicon || prefix.node != Prefix::kOffTrie ||
         prefix.edges.opened != 0 || prefix.edges.match != 0;
}

void Scorer::AddToWord(const Letter& letter, Prefix& prefix) {
  Edges& edges = prefix.edges;
  const bool opens = letter.MayBeAnEdge() && !prefix.HasLetters();
  if (letter.MayBeAnEdge()) {
    NoteMatches(prefix);
    edges.marks += edges.marks < kLargestIndex - 1;
  } else {
    const int64_t inner_marks = prefix.HasLetters() ? edges.marks : 0;
    prefix.letters = std::min<int64_t>(
        prefix.letters + inner_marks + letter.FoldedSize(), kLargestIndex - 1);
    edges = {edges.opened};
  }
  const auto follow = [&](int32_t node) {
    return std::max(FollowWord(letter, node), 0);
  };
  if (edges.opened != 0) edges.opened = follow(edges.opened);
  if (!opens) {
    prefix.node = FollowWord(letter, prefix.node);
  } else if (edges.opened == 0) {
    edges.opened = follow(Prefix::kBetweenWords);
  }
}

void Scorer::NoteMatches(Prefix& prefix) {
  for (const int32_t node : {prefix.node, prefix.edges.opened}) {
    if (!IsWord(node)) continue;
    prefix.edges.match = node;
    if (settings_.tables.phrases.size() > 0 && IsHot(node) &&
        FollowPhrase(prefix.phrase, node) > 0) {
      prefix.edges.hot_match = node;
    }
  }
}

bool Scorer::FollowPattern(int32_t column, Prefix& prefix) {
  const Matrix<const int32_t> pattern = settings_.pattern;
  if (pattern.rows() == 0) return true;
  if (column < 0 || column >= pattern.columns()) return Fail(kLetters);
  prefix.pattern = pattern[prefix.pattern][column];
  return prefix.pattern < pattern.rows() ? prefix.pattern >= 0 : Fail(kPattern);
}

bool Scorer::EndCharacter(Prefix& prefix) {
  return prefix.bytes.End([&](int32_t code) {
    return AppendLetter(settings_.vocabulary.LetterOf(code), prefix);
  });
}

// Punctuation by itself is a word only to a list that has it.
bool Scorer::EndWord(Prefix& prefix) {
  if (!prefix.IsInAWord()) return true;
  const bool has_letters = prefix.HasLetters();
  int32_t node = prefix.node, hot_node = node;
  if (prefix.edges.any()) {
    NoteMatches(prefix);
    node = prefix.edges.match;
    hot_node = prefix.edges.hot_match;
    prefix.edges = {};
  }
  const int32_t word = WordOf(node);
  if (word == WordNode::kNoWord) {
    if (settings_.has_lexicon && has_letters) return false;
  } else if (const auto& runs = settings_.tables.runs; runs.size() > 0) {
    prefix.run = runs_.Follow(
        runs, prefix.run, /*is_optional=*/!has_letters, [&](int32_t run) {
          return ChildOf(runs, kRuns, run, settings_.tables.RunLabelOf(node));
        });
    if (prefix.run < 0) return false;
  }
  if (has_letters || word > 0) {
    const bool is_hot =
        word == WordNode::kUnknownHotword || (hot_node != node && hot_node > 0);
    if (scores_words_) {
      ScoreByModel(std::max(word, 0),
                   is_hot ? rare_log_prob_ : UnknownLogProb(prefix.letters),
                   prefix);
    }
    prefix.settled += word_bonus_;
  }
  if (settings_.tables.phrases.size() > 0 && (has_letters || hot_node > 0)) {
    prefix.phrase = IsHot(hot_node) ? FollowPhrase(prefix.phrase, hot_node) : 0;
    const double bonus = settings_.weights.hotword_score *
                         settings_.tables.phrases[prefix.phrase].worth;
    prefix.settled += bonus;
    prefix.bonuses += bonus;
  }
  prefix.node = Prefix::kBetweenWords;
  prefix.letters = 0;
  return true;
}

int32_t Scorer::FollowPhrase(int32_t phrase, int32_t node) {
  for (;;) {
    const int32_t child =
        ChildOf(Grafted(settings_.tables.phrases), kPhrases, phrase, node);
    if (child >= 0 || phrase == 0) return std::max(child, 0);
    // A suffix is shorter, so its node comes earlier and this loop ends.
    const int32_t fallback = settings_.tables.phrases[phrase].fallback;
    if (fallback < 0 || fallback >= phrase) return Fail(kPhrases);
    phrase = fallback;
  }
}

// A class that spells only a space counts once the next letter shows that the
// space is part of the text.
void Scorer::ScoreToken(int32_t token, Prefix& prefix) {
  const View<const Letter> piece = settings_.vocabulary.Piece(token);
  if (IsOnlyASpace(token)) space_id_ = settings_.token_ids[token];
  if (piece.size() == 0 || IsOnlyASpace(token)) return;
  const auto score = [&](int32_t id) {
    if (id < 0) return;
    ScoreByModel(id, unknown_log_prob_, prefix);
    prefix.cuts_hash = Mix(Mix(prefix.cuts_hash, 0), id);
  };
  if (prefix.spacing == Prefix::Spacing::kSpaceOwed) {
    prefix.spacing = Prefix::Spacing::kSpaceDue;
    if (piece[0].code != kSpace) score(space_id_);
  }
  score(settings_.token_ids[token]);
}

void Scorer::ScoreByModel(int32_t id, double unknown, Prefix& prefix) {
  const ModelReader::Answer& answer = model_.Ask(prefix.history, id);
  double log_prob = answer.log_prob;
  if (id == 0) {
    log_prob -= models_unknown_;  // That leaves the effect of the context.
    if (settings_.rare_log_prob != 0) log_prob = std::min(log_prob, 0.0);
    log_prob += unknown;
  }
  prefix.history = answer.next_history;
  prefix.settled += settings_.weights.alpha * M_LN10 * log_prob;
}

double Scorer::PhraseCredit(const Prefix& prefix) const {
  if (prefix.phrase == 0) return 0;
  return std::max(settings_.weights.hotword_score, 0.0) *
         settings_.tables.phrase_progress[prefix.phrase];
}

// An unfinished word is charged as the likeliest word that it can become, and
// an unfinished hotword is promised the share of its bonus that has been spelt.
Scorer::Guess Scorer::GuessAt(int32_t node, int32_t letters,
                              const Edges& edges) {
  const WordTables& tables = settings_.tables;
  const bool in_word = node != Prefix::kBetweenWords;
  double log_prob = UnknownLogProb(letters);
  // The guesses at this word as a hotword's, now and after one more piece.
  // Between words they are those at the next word.
  double guess = -INFINITY, next = -INFINITY;
  uint32_t trie_bits = 0;
  const auto may_become = [&](int32_t node) {
    trie_bits |= tables.words[node].child_bits;
    log_prob = std::max<double>(log_prob, tables.word_log_probs[node]);
    const int32_t hot = tables.words[node].hot;
    if (hot >= tables.hot_nodes.size()) {
      Fail(kWords);
    } else if (hot >= 0) {
      const HotNode& hope = tables.hot_nodes[hot];
      const double reward = std::max(settings_.weights.hotword_score, 0.0);
      const double base =
          word_bonus_ +
          model_weight_ * std::max<double>(kLeastLogProb, hope.log_prob);
      guess = std::max(guess, base + reward * hope.progress);
      next = std::max(next, base + reward * hope.next_progress);
    }
  };
  if (node != Prefix::kOffTrie && tables.words.size() > 0) may_become(node);
  if (edges.any()) {
    for (const int32_t form : {edges.opened, edges.match, edges.hot_match}) {
      if (form != 0) may_become(form);
    }
  }
  const bool may_be_hot = next > -INFINITY;
  const auto terms_of = [&](double log10) {
    return word_bonus_ + model_weight_ * log10;
  };
  const double plain = terms_of(log_prob);
  guess = std::max(plain, guess);
  next = std::max(plain, next);
  if (!std::isfinite(guess + next)) {
    Fail(kWordLogProbs);
    guess = next = 0;
  }
  if (!in_word) guess = 0;
  // The context can only lower what an unknown word adds, so most such words
  // are ruled out without asking the model.
  constexpr double kRounding = 1e-6;
  const bool is_unknown =
      settings_.rare_log_prob != 0 && !edges.any() && !IsWord(node);
  const double ending =
      (is_unknown ? terms_of(UnknownLogProb(letters)) + kRounding
                  : most_of_word_) +
      may_be_hot * most_of_hotword_;
  Guess result;
  result.outlook = guess;
  result.promise = in_word ? guess - plain : 0;
  result.outlook_off_trie =
      settings_.has_lexicon ? -INFINITY : terms_of(UnknownLogProb(letters + 1));
  result.rise[kContinues] = std::max(next - guess, 0.0);
  result.rise[kBreaks] = in_word       ? ending - guess
                         : edges.any() ? MostOfWords(1)
                                       : 0;
  result.rise[kFinishes] = -guess;
  result.trie_bits = trie_bits;
  result.node = node;
  return result;
}

void Scorer::LookAhead(Prefix& prefix) {
  const Guess guess = prefix.IsInAWord()
                          ? GuessAt(prefix.node, prefix.letters, prefix.edges)
                          : between_words_;
  TakeGuess(guess, prefix);
  prefix.context = ContextOf(prefix);
  prefix.is_sharp = !prefix.IsInAWord();
  if (prefix.bytes.state() != 0) {
    // A break would first add U+FFFD to the word.
    prefix.rise[kBreaks] = MostOfWords(1) - guess.outlook;
    prefix.is_sharp = true;
  }
}

void Scorer::AddPhraseCredit(Prefix& prefix) {
  const double credit = PhraseCredit(prefix);
  if (!std::isfinite(credit)) return void(Fail(kPhraseProgress));
  prefix.outlook += credit;
  prefix.promise += credit;
  prefix.outlook_off_trie += credit;
  if (prefix.HasLetters()) prefix.rise[kBreaks] -= credit;
}

bool Scorer::Fail(const Input& table) {
  if (damaged_ == nullptr) damaged_ = &table;
  return false;
}

}  // namespace seqops::text::search
