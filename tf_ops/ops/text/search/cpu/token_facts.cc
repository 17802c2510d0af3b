// What each token does to a word, and the most that it can gain. The search
// leaves out any token that could not get into the beam even so.

#include <algorithm>
#include <cmath>

#include "tf_ops/ops/text/search/cpu/scorer.h"

namespace seqops::text::search {

void Scorer::DescribeAll() {
  constexpr size_t kFew = 4;
  largest_gains_.fill(-INFINITY);
  for (size_t token = 0; token < tokens_.size(); ++token) {
    const TokenFacts& facts = FactsOf(token);
    double& largest = largest_gains_[facts.kind];
    largest = std::max(largest, facts.gain);
    if (few_[facts.kind].size() <= kFew) few_[facts.kind].push_back(token);
  }
  for (HostVector<int32_t>& tokens : few_) {
    if (tokens.size() > kFew) tokens.clear();
  }
}

void Scorer::DescribeRich() {
  largest_gains_[kContinues] = most_of_token_;
  largest_gains_[kBreaks] = most_of_token_ + std::max(most_of_word_, 0.0);
  largest_gains_[kFinishes] = -INFINITY;
  for (const int32_t token : *settings_.tables.rich_tokens) {
    rich_[KindOf(token)].push_back(token);
    tokens_[token].is_rich = true;
  }
}

void Scorer::Describe(int32_t token) {
  const Vocabulary& vocabulary = settings_.vocabulary;
  TokenFacts& facts = tokens_[token];
  if (vocabulary.BeginsInACharacter(token)) {
    // Only the bytes before it show which character that is.
    facts = {MostOfWords(vocabulary.MostWordsOf(token)), 0, kFinishes};
  } else {
    facts = DescribeLetters(token);
  }
  facts.gain += most_of_token_;
  const View<const Letter> piece = vocabulary.Piece(token);
  if (piece.size() == 1 && piece[0].FoldedSize() == 1 &&
      facts.kind == kContinues && !piece[0].MayBeAnEdge() &&
      (!vocabulary.in_bytes || piece[0].code < 0x80) && !scores_tokens_ &&
      settings_.pattern.rows() == 0) {
    facts.code = piece[0].code;
    facts.label = piece[0].folded[0];
  }
}

Scorer::TokenFacts Scorer::DescribeLetters(int32_t token) {
  const Vocabulary& vocabulary = settings_.vocabulary;
  const bool is_word =
      settings_.class_is_word && vocabulary.Piece(token).size() > 0;
  TokenFacts facts = {0, 0, kContinues};
  bool is_first = true, may_be_hot = false;
  Prefix word;
  // The best guess at the word before any of the marks that it ends in.
  double before_marks = -INFINITY;
  // The guess at a word that has only begun does not depend on what came first.
  const auto guess = [&] {
    return GuessAt(word.node, word.letters, word.edges).outlook;
  };
  const auto end_word = [&] {
    if (facts.kind == kContinues) {
      facts.kind = is_first ? kBreaks : kFinishes;
      // Any word may have begun before the piece, unless each class is a word.
      may_be_hot |= !is_first && !is_word;
    }
    if (!word.IsInAWord()) return;
    may_be_hot |= IsHot(word.node) || IsHot(word.edges.opened);
    facts.gain +=
        (word.HasLetters() ? most_of_word_ : std::max(most_of_word_, 0.0)) +
        may_be_hot * most_of_hotword_;
    word = {};
    may_be_hot = false;
    before_marks = -INFINITY;
  };
  Utf8Reader reader;
  vocabulary.Spell(token, reader, [&](const Letter& letter) {
    const bool is_alone = StandsAlone(letter.code, vocabulary.splits);
    if (letter.EndsAWord() || is_alone) end_word();
    if (is_first && !letter.MayBeAnEdge()) {
      facts.bit = WordNode::BitOf(letter.folded[0]);
    }
    is_first = false;
    if (letter.EndsAWord()) return true;
    if (letter.MayBeAnEdge() && word.IsInAWord()) {
      may_be_hot |= IsHot(word.node) || IsHot(word.edges.opened);
      before_marks = std::max(before_marks, guess());
    }
    AddToWord(letter, word);
    if (is_alone) end_word();
    return true;
  });
  if (is_word) end_word();
  if (facts.kind == kContinues) return facts;
  const double outlook =
      word.edges.marks > 0 ? std::max(guess(), before_marks) : guess();
  return {facts.gain + outlook, 0, facts.kind};
}

}  // namespace seqops::text::search
