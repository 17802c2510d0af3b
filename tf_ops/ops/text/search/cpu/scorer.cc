#include "tf_ops/ops/text/search/cpu/scorer.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "tf_ops/core/limits.h"

namespace seqops::text::search {
namespace {

// A probability of 0 is lifted to this logarithm, so that an alpha of 0 cancels
// it.
constexpr double kLeastLogProb = -1e30;

void Spell(uint32_t code, Prefix& prefix) {
  prefix.text_hash = Mix(prefix.text_hash, code);
  prefix.tail = prefix.tail << 32 | code;
}

}  // namespace

Scorer::Scorer(const Settings& settings) : settings_(settings) {
  if (settings.language_model.size() > 0) OpenModel();
  double most_worth = 0;
  for (int64_t i = 0; i < settings.phrases.size(); ++i) {
    most_worth = std::max(most_worth, double{settings.phrase_progress[i]} +
                                          settings.phrases[i].worth);
  }
  most_of_hotword_ = std::max(settings.weights.hotword_score, 0.0) * most_worth;
  largest_gains_.fill(-INFINITY);
  tokens_.reserve(settings.vocabulary.classes());
  for (int64_t token = 0; token < settings.vocabulary.classes(); ++token) {
    const TokenFacts facts = Describe(settings.vocabulary.Piece(token));
    tokens_.push_back(facts);
    double& largest = largest_gains_[facts.kind];
    largest = std::max<double>(largest, facts.gain);
  }
}

void Scorer::OpenModel() {
  opened_ = model_.emplace().Open(settings_.language_model);
  if (!opened_.ok()) return model_.reset();
  const Weights& weights = settings_.weights;
  model_weight_ = weights.alpha * M_LN10;
  word_bonus_ = weights.beta;
  rare_log_prob_ = models_unknown_ = std::max<double>(
      kLeastLogProb, model_->WeightsOf(0, ngram::kUnknownWord).log_prob);
  if (settings_.rare_log_prob != 0) rare_log_prob_ = settings_.rare_log_prob;
  unknown_log_prob_ = rare_log_prob_ + weights.unknown_offset;
  most_of_word_ =
      word_bonus_ + std::max(model_weight_ * weights.unknown_offset, 0.0);
}

Prefix Scorer::Begin() {
  history_keys_ = {~uint64_t{0}};
  if (model_) {
    answers_.fill({});
    histories_.resize(model_->order() - 1);
    model_->Begin(/*sentence_start=*/true, histories_.data());
  }
  Prefix prefix;
  LookAhead(prefix);
  return prefix;
}

bool Scorer::Append(int32_t token, Prefix& prefix) {
  for (const Letter& letter : settings_.vocabulary.Piece(token)) {
    if (!AppendLetter(letter, prefix)) return false;
  }
  if (settings_.class_is_word && prefix.node != Prefix::kBetweenWords) {
    if (!EndWord(prefix)) return false;
    prefix.word_ends_hash = Mix(prefix.word_ends_hash, prefix.text_hash);
  }
  LookAhead(prefix);
  return damaged_ == nullptr;
}

std::optional<double> Scorer::End(Prefix prefix) {
  const Matrix<const int32_t> pattern = settings_.pattern;
  const bool matches =
      pattern.rows() == 0 || pattern[prefix.pattern][kAcceptsColumn];
  if (!matches || !EndWord(prefix)) return std::nullopt;
  if (!model_) return prefix.settled;
  return prefix.settled +
         model_weight_ *
             AskModel(prefix.history, model_->sentence_end()).log_prob;
}

void Scorer::Sharpen(Prefix& prefix) {
  Prefix ended = prefix;
  prefix.rise[kBreaks] =
      EndWord(ended) ? ended.settled + PhraseCredit(ended) - prefix.outlook
                     : -INFINITY;
  prefix.is_sharp = true;
}

uint64_t Scorer::FutureOf(const Prefix& prefix) const {
  const uint64_t states = uint64_t(prefix.phrase) << 32 | prefix.pattern;
  // After the free letters, the next one costs the same in any word.
  const uint64_t letters =
      std::clamp<double>(std::ceil(settings_.free_letters), 0, prefix.letters);
  const uint64_t word =
      (letters << 2 | int(prefix.spacing)) << 32 | uint32_t(prefix.node);
  return Mix(Mix(prefix.tail, 0), word) +
         Mix(history_keys_[prefix.history] * kGoldenRatio, states);
}

Status Scorer::status() const {
  if (damaged_) return Damaged(*damaged_);
  return model_ ? model_->status() : opened_;
}

template <typename Node>
int32_t Scorer::ChildOf(View<const Node> trie, const Input& table,
                        int32_t parent, int32_t label) {
  int64_t first = trie[parent].first_child;
  int64_t count = trie[parent].end_of_children - first;
  if (count == 0) return -1;
  if (first < 1 || count < 0 || first + count > trie.size()) {
    Fail(table);
    return -1;
  }
  // A binary search without branches, which could not be predicted.
  while (count > 1) {
    const int64_t half = count / 2;
    first += trie[first + half].label <= label ? half : 0;
    count -= half;
  }
  return trie[first].label == label ? first : -1;
}

Scorer::TokenFacts Scorer::Describe(View<const Letter> piece) {
  const bool is_word = settings_.class_is_word && piece.size() > 0;
  if (!is_word && std::none_of(piece.begin(), piece.end(),
                               std::mem_fn(&Letter::EndsAWord))) {
    return {0, piece.size() ? WordNode::BitOf(piece[0].folded[0]) : 0,
            kContinues};
  }
  const TokenKind kind = piece[0].EndsAWord() ? kBreaks : kFinishes;
  // Any word may have begun before the piece, unless each class is a word.
  bool may_be_hot = kind == kFinishes && !is_word;
  double gain = 0;
  Prefix word;
  const auto end_word = [&] {
    if (word.letters == 0) return;
    gain += most_of_word_ + (may_be_hot || IsHot(word)) * most_of_hotword_;
    word = {};
    may_be_hot = false;
  };
  for (const Letter& letter : piece) {
    if (letter.EndsAWord()) {
      end_word();
    } else {
      word.node = FollowWord(letter, word.node);
      word.letters += letter.FoldedSize();
    }
  }
  if (is_word) end_word();
  // The guess at a word that has only begun does not depend on what came first.
  LookAhead(word);
  return {gain + word.outlook, 0, kind};
}

int32_t Scorer::FollowWord(const Letter& letter, int32_t node) {
  if (settings_.words.size() == 0) return Prefix::kOffTrie;
  for (int i = 0; i < 3 && node != Prefix::kOffTrie; ++i) {
    if (i > 0 && letter.folded[i] == 0) break;
    const WordNode& parent = settings_.words[node];
    if (!(parent.child_bits & WordNode::BitOf(letter.folded[i]))) {
      return Prefix::kOffTrie;
    }
    node = ChildOf(settings_.words, kWords, node, letter.folded[i]);
  }
  return node;
}

bool Scorer::AppendLetter(const Letter& letter, Prefix& prefix) {
  using Spacing = Prefix::Spacing;
  if (letter.code == kSpace) {
    if (prefix.spacing == Spacing::kInText) prefix.spacing = Spacing::kSpaceDue;
    // The space must lead on in the pattern, or be left off the end of a match.
    if (prefix.spacing == Spacing::kSpaceDue && settings_.pattern.rows() > 0) {
      const View<const int32_t> state = settings_.pattern[prefix.pattern];
      if (state[kSpaceColumn] < 0 && !state[kAcceptsColumn]) return false;
    }
    return EndWord(prefix);
  }
  if (prefix.spacing == Spacing::kSpaceDue) {
    if (!FollowPattern(kSpaceColumn, prefix)) return false;
    Spell(kSpace, prefix);
  }
  if (!FollowPattern(letter.column, prefix)) return false;
  prefix.spacing = Spacing::kInText;
  Spell(letter.code, prefix);
  if (letter.is_punctuation) return EndWord(prefix);
  prefix.node = FollowWord(letter, prefix.node);
  prefix.letters = std::min<int64_t>(prefix.letters, kLargestIndex - 4) +
                   letter.FoldedSize();
  return prefix.node != Prefix::kOffTrie || !settings_.has_lexicon;
}

bool Scorer::FollowPattern(int32_t column, Prefix& prefix) {
  const Matrix<const int32_t> pattern = settings_.pattern;
  if (pattern.rows() == 0) return true;
  if (column < 0 || column >= pattern.columns()) return Fail(kLetters);
  prefix.pattern = pattern[prefix.pattern][column];
  return prefix.pattern < pattern.rows() ? prefix.pattern >= 0 : Fail(kPattern);
}

bool Scorer::EndWord(Prefix& prefix) {
  if (prefix.node == Prefix::kBetweenWords) return true;
  if (!MayEndWord(prefix)) return false;
  if (model_) {
    const int32_t word = WordOf(prefix);
    const Answer& answer = AskModel(prefix.history, std::max(word, 0));
    double log_prob = answer.log_prob;
    if (word <= 0) {
      log_prob -= models_unknown_;  // That leaves the effect of the context.
      if (settings_.rare_log_prob != 0) log_prob = std::min(log_prob, 0.0);
      log_prob += word == WordNode::kUnknownHotword
                      ? rare_log_prob_
                      : UnknownLogProb(prefix.letters);
    }
    prefix.history = answer.next_history;
    prefix.settled += model_weight_ * log_prob + word_bonus_;
  }
  if (settings_.phrases.size() > 0) {
    prefix.phrase =
        IsHot(prefix) ? FollowPhrase(prefix.phrase, prefix.node) : 0;
    prefix.settled += settings_.weights.hotword_score *
                      settings_.phrases[prefix.phrase].worth;
  }
  prefix.node = Prefix::kBetweenWords;
  prefix.letters = 0;
  return true;
}

int32_t Scorer::FollowPhrase(int32_t phrase, int32_t node) {
  for (;;) {
    const int32_t child = ChildOf(settings_.phrases, kPhrases, phrase, node);
    if (child >= 0 || phrase == 0) return std::max(child, 0);
    // A suffix is shorter, so its node comes earlier and this loop ends.
    const int32_t fallback = settings_.phrases[phrase].fallback;
    if (fallback < 0 || fallback >= phrase) return Fail(kPhrases);
    phrase = fallback;
  }
}

const Scorer::Answer& Scorer::AskModel(int32_t history, ngram::Id word) {
  const uint64_t key = history_keys_[history];
  Answer& answer = answers_[Mix(key * kGoldenRatio, word) % answers_.size()];
  if (answer.history_key == key && answer.word == word) return answer;
  const int64_t size = model_->order() - 1, next = history_keys_.size();
  if (next == kLargestIndex) throw std::bad_alloc();
  histories_.resize((next + 1) * size);
  ngram::Id* ids = histories_.data() + next * size;
  const double log_prob =
      model_->Score(histories_.data() + history * size, word, ids);
  // The longest n-gram in a history implies all of the shorter ones.
  int64_t length = size;
  while (length > 0 && ids[length - 1] == ngram::kNoId) --length;
  history_keys_.push_back(length ? length << 32 | ids[length - 1] : 0);
  return answer = {key, word, int32_t(next), std::max(log_prob, kLeastLogProb)};
}

double Scorer::PhraseCredit(const Prefix& prefix) const {
  if (prefix.phrase == 0) return 0;
  return std::max(settings_.weights.hotword_score, 0.0) *
         settings_.phrase_progress[prefix.phrase];
}

// An unfinished word is charged as the likeliest word that it can become, and
// an unfinished hotword is promised the share of its bonus that has been spelt.
void Scorer::LookAhead(Prefix& prefix) {
  const bool in_word = prefix.node != Prefix::kBetweenWords;
  double log_prob = UnknownLogProb(prefix.letters);
  int32_t hot = -1;
  prefix.trie_bits = 0;
  if (prefix.node != Prefix::kOffTrie && settings_.words.size() > 0) {
    prefix.trie_bits = settings_.words[prefix.node].child_bits;
    log_prob =
        std::max<double>(log_prob, settings_.word_log_probs[prefix.node]);
    hot = settings_.words[prefix.node].hot;
  }
  // The guesses at this word without hotwords, with them, and after one more
  // piece. Between words they are those at the next word.
  const double plain = word_bonus_ + model_weight_ * log_prob;
  double guess = plain, next = plain;
  if (hot >= settings_.hot_nodes.size()) {
    Fail(kWords);
  } else if (hot >= 0) {
    const HotNode& node = settings_.hot_nodes[hot];
    const double reward = std::max(settings_.weights.hotword_score, 0.0);
    const double base =
        word_bonus_ +
        model_weight_ * std::max<double>(kLeastLogProb, node.log_prob);
    guess = std::max(plain, base + reward * node.progress);
    next = std::max(plain, base + reward * node.next_progress);
  }
  double credit = PhraseCredit(prefix);
  if (!std::isfinite(guess + next + credit)) {
    Fail(kWordLogProbs);
    guess = next = credit = 0;
  }
  if (!in_word) guess = 0;
  prefix.outlook = prefix.settled + guess + credit;
  prefix.promise = credit + (in_word ? guess - plain : 0);
  prefix.outlook_off_trie =
      settings_.has_lexicon
          ? -INFINITY
          : prefix.settled + word_bonus_ + credit +
                model_weight_ * UnknownLogProb(prefix.letters + 1);
  const double ending = most_of_word_ + (hot >= 0) * most_of_hotword_;
  prefix.rise[kContinues] = std::max(next - guess, 0.0);
  prefix.rise[kBreaks] = in_word ? ending - guess - credit : 0;
  prefix.rise[kFinishes] = -guess;
  prefix.is_sharp = !in_word;
}

bool Scorer::Fail(const Input& table) {
  if (damaged_ == nullptr) damaged_ = &table;
  return false;
}

}  // namespace seqops::text::search
