#include "tf_ops/ops/text/common/cpu/spellings.h"

#include <algorithm>

namespace seqops::text {
namespace {

// Narrows sorted `tokens` to those whose piece has `code` at `depth`. A piece
// that has ended counts as having -1.
View<const int32_t> WithLetter(const Vocabulary& vocabulary,
                               View<const int32_t> tokens, int64_t depth,
                               int32_t code) {
  const auto code_of = [&](int32_t token) {
    const View<const Letter> piece = vocabulary.Piece(token);
    return depth < piece.size() ? piece[depth].code : -1;
  };
  const int32_t* first =
      std::partition_point(tokens.begin(), tokens.end(),
                           [&](int32_t t) { return code_of(t) < code; });
  const int32_t* last = std::partition_point(
      first, tokens.end(), [&](int32_t t) { return code_of(t) == code; });
  return {first, last - first};
}

}  // namespace

bool Spellings::Build(const Texts& texts, const TidyText& text, bool may_skip) {
  text_ = &text;
  vocabulary_ = texts.vocabulary;
  pieces_are_words_ = texts.free_spaces == kSpacesBetweenPieces;
  MarkCursors(texts);
  arcs_.clear();
  const View<const int32_t> tokens = texts.piece_order.From(
      WithLetter(vocabulary_, texts.piece_order, 0, -1).size());
  for (int32_t cursor = 0; cursor <= text.last_cursor(); ++cursor) {
    if (cursor > 1 && !may_skip && !(flags_[cursor] & kReached)) continue;
    furthest_ = cursor;
    const Arc start = {cursor, cursor, 0, kNotYet, false};
    // A piece has no two spaces in a row, so only its first can be a further
    // one.
    if (cursor > 0 && text.IsSpace(cursor - 1)) {
      AddArcs(WithLetter(vocabulary_, tokens, 0, kSpace), 1, start);
    }
    AddArcs(tokens, 0, start);
    if (!text.wildcards.empty()) AddWildcardArcs(cursor);
  }
  return IsFinal(furthest_);
}

bool Spellings::AwaitsASpace(const Arc& arc) const {
  if (!AwaitsASpace(arc.from)) return false;
  if (arc.token < 0) return arc.token == kAnyMarks;
  const View<const Letter> piece = vocabulary_.Piece(arc.token);
  return piece.size() > 0 && piece[0].code != kSpace &&
         arc.first < text_->last_cursor() &&
         !text_->letters[arc.first].is_optional;
}

Status Spellings::Failure(const Texts& texts, int64_t row) const {
  // A word piece spells its space, but the fault then lies with the word.
  const bool spells_space =
      std::any_of(vocabulary_.letters.begin(), vocabulary_.letters.end(),
                  [](const Letter& letter) { return letter.code == kSpace; });
  int32_t cursor = SkipOptional(furthest_);
  if (spells_space && text_->IsSpace(cursor)) cursor = SkipOptional(cursor + 1);
  return Unspellable(texts, row, text_->letters[cursor].source, " there.");
}

HostVector<int32_t> Spellings::Tokens() const {
  HostVector<int32_t> tokens;
  for (const Arc& arc : arcs_) {
    if (arc.token >= 0) tokens.push_back(arc.token);
  }
  std::sort(tokens.begin(), tokens.end());
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
  return tokens;
}

HostVector<int32_t> Spellings::Renumber() {
  HostVector<int32_t> tokens = Tokens();
  for (Arc& arc : arcs_) {
    if (arc.token < 0) continue;
    arc.token = std::upper_bound(tokens.begin(), tokens.end(), arc.token) -
                tokens.begin();
  }
  return tokens;
}

void Spellings::MarkCursors(const Texts& texts) {
  const TidyText& text = *text_;
  const auto code_at = [&](int32_t cursor) {
    return text.letters[cursor].code;
  };
  flags_.assign(text.last_cursor() + 2, 0);
  for (const TidyText::Wildcard wildcard : text.wildcards) {
    // Of several at one cursor, the first begins and the last ends.
    uint8_t& flags = flags_[wildcard.cursor];
    if (!(flags & kHasWildcard) && text.IsSpace(wildcard.cursor - 1)) {
      flags |= wildcard.begins_a_word ? kWildcardBeginsAWord : kAfterFreeSpace;
    }
    flags = (flags & ~kWildcardEndsAWord) | kHasWildcard |
            (wildcard.ends_a_word ? kWildcardEndsAWord : 0);
  }
  final_cursor_ = 1;
  for (int32_t cursor = 1; cursor < text.last_cursor(); ++cursor) {
    if (!text.IsSpace(cursor)) {
      if (!text.letters[cursor].is_optional) final_cursor_ = cursor + 1;
      continue;
    }
    if (texts.free_spaces == kNoFreeSpaces || cursor + 1 == text.last_cursor())
      continue;
    const int32_t next = code_at(cursor + 1);
    if (texts.free_spaces != kTightSpaces || IsWide(code_at(cursor - 1)) ||
        IsWide(next) || next == '.' || next == ',' || next == '!' ||
        next == '?') {
      flags_[cursor + 1] |= kAfterFreeSpace;
    }
  }
}

int32_t Spellings::SkipOptional(int32_t cursor) const {
  while (cursor < text_->last_cursor() && text_->letters[cursor].is_optional)
    ++cursor;
  return cursor;
}

void Spellings::AddArcs(View<const int32_t> tokens, int64_t depth, Arc arc) {
  const auto& letters = text_->letters;
  const auto past = [&](int32_t cursor) {
    return Arc{arc.from, cursor + 1, 0,
               arc.first == kNotYet ? cursor : arc.first, false};
  };
  for (; tokens.size() > 0; ++depth) {
    for (const int32_t token : WithLetter(vocabulary_, tokens, depth, -1)) {
      AddArc({arc.from, arc.to, token,
              arc.first == kNotYet ? arc.to : arc.first,
              /*skips_space=*/false});
    }
    const int32_t needed = SkipOptional(arc.to);
    for (int32_t cursor = arc.to; cursor < needed; ++cursor) {
      // Of equal optional letters the first is best, as it leaves the most.
      const int32_t code = letters[cursor].code;
      if (std::none_of(&letters[arc.to], &letters[cursor],
                       [&](const auto& x) { return x.code == code; })) {
        AddArcs(WithLetter(vocabulary_, tokens, depth, code), depth + 1,
                past(cursor));
      }
    }
    if (needed == text_->last_cursor()) return;
    tokens = WithLetter(vocabulary_, tokens, depth, letters[needed].code);
    arc = past(needed);
  }
}

void Spellings::AddArc(Arc arc) {
  // Only a damaged order of the pieces gives an arc that spells nothing here.
  if (arc.to == 0) return;
  if (pieces_are_words_ && !text_->IsSpace(arc.to - 1) &&
      !text_->IsSpace(arc.to))
    return;
  arcs_.push_back(arc);
  flags_[arc.to] |= kReached;
  const int32_t beyond = SkipOptional(arc.to) + 1;
  if (flags_[beyond] & kAfterFreeSpace) {
    arcs_.push_back(
        {arc.from, beyond, arc.token, arc.first, /*skips_space=*/true});
    flags_[beyond] |= kReached;
  }
}

void Spellings::AddWildcardArcs(int32_t cursor) {
  const auto add = [&](AnyOf token, int32_t to) {
    arcs_.push_back({cursor, to, token, /*first=*/to, /*skips_space=*/false});
    flags_[to] |= kReached;
  };
  if (flags_[cursor] & kHasWildcard) add(kAnyClass, cursor);
  if (AwaitsASpace(cursor)) add(kAnyWordEnd, cursor);
  const int32_t beyond = SkipOptional(cursor) + 1;
  const bool leads_to_one = cursor > 0 && flags_[beyond] & kWildcardBeginsAWord;
  if (leads_to_one) add(kAnyWordStart, beyond);
  if (leads_to_one || AwaitsASpace(cursor)) add(kAnyMarks, cursor);
}

}  // namespace seqops::text
