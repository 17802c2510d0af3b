// Encoding runs on one thread, since tf.data gives it a batch on each.

#include <algorithm>
#include <tuple>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/common/cpu/spellings.h"
#include "tf_ops/ops/text/encode/op.h"

namespace seqops::text::encode {
namespace {

// How to go on from a cursor.
struct Choice {
  // Null to leave the next letter out.
  const Spellings::Arc* arc = nullptr;
  // How many letters are left out from here to the end.
  int32_t skips = 0;
};

HostVector<Choice> Choose(const Vocabulary& vocabulary,
                          const Spellings& spellings) {
  // Of arcs that go equally far, the one that neither skips a space nor has a
  // needless one is better, and then the first in the order of the pieces.
  const auto merit = [&](const Spellings::Arc& arc) {
    return std::tuple(arc.to - arc.skips_space, !arc.skips_space,
                      -vocabulary.Piece(arc.token).size());
  };
  HostVector<Choice> chosen(spellings.text().last_cursor() + 1);
  auto arc = spellings.arcs().rbegin();
  for (int32_t cursor = spellings.final_cursor() - 1; cursor >= 0; --cursor) {
    Choice& best = chosen[cursor];
    best.skips = chosen[cursor + 1].skips + 1;
    for (; arc != spellings.arcs().rend() && arc->from >= cursor; ++arc) {
      if (arc->from > cursor || arc->to <= cursor) continue;
      const int32_t skips = chosen[arc->to].skips;
      const bool wins_a_tie = !best.arc || merit(*arc) >= merit(*best.arc);
      if (skips < best.skips + wins_a_tie) best = {&*arc, skips};
    }
  }
  return chosen;
}

// Returns the class that spells only a space, if a text should end with it
// after this token, or else -1.
int32_t LastSpace(const Texts& texts, int32_t last_token) {
  const View<const Letter> last = texts.vocabulary.Piece(last_token);
  if (last.size() > 0 && last[last.size() - 1].code == kSpace) return -1;
  for (const int32_t token : texts.piece_order) {
    const View<const Letter> piece = texts.vocabulary.Piece(token);
    if (piece.size() == 1 && piece[0].code == kSpace) return token;
  }
  return -1;
}

Status Encode(const Problem& problem) {
  TidyText text;
  Spellings spellings;
  int64_t count = 0;
  for (int64_t row = 0; row < problem.texts.batch(); ++row) {
    text.Read(problem.texts, row, /*class_is_word=*/false);
    if (!spellings.Build(problem.texts, text, problem.may_skip))
      return spellings.Failure(problem.texts, row);
    if (!text.wildcards.empty()) {
      return Status::Invalid("texts: row ", row, " has U+FFFF at position ",
                             text.words[text.wildcards[0].word].begin,
                             ", which is no character.");
    }
    const auto chosen = Choose(problem.texts.vocabulary, spellings);
    const bool from_space =
        chosen[0].skips < chosen[1].skips + problem.marks_words &&
        !spellings.IsFinal(1);
    const int64_t first = count;
    for (int32_t cursor = from_space ? 0 : 1; !spellings.IsFinal(cursor);) {
      const Spellings::Arc* const arc = chosen[cursor].arc;
      if (arc ? count == problem.tokens.size() : !problem.may_skip) {
        return Damaged(kPieceOrder);
      }
      if (arc) problem.tokens[count++] = arc->token;
      cursor = arc ? arc->to : cursor + 1;
    }
    if (problem.marks_ends && count > first && count < problem.tokens.size()) {
      const int32_t space = LastSpace(problem.texts, problem.tokens[count - 1]);
      if (space >= 0) problem.tokens[count++] = space;
    }
    problem.lengths[row] = count - first;
  }
  std::fill(problem.tokens.begin() + count, problem.tokens.end(), -1);
  return {};
}

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  return CatchExhaustion("Encoding", [&] { return Encode(problem); });
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::encode
