// Hands out a beam's final words, and writes the rest of it as the next state.

#include <algorithm>
#include <cmath>
#include <utility>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/stream/cpu/piece.h"
#include "tf_ops/ops/text/stream/cpu/state.h"
#include "tf_ops/ops/text/transducer_stream/cpu/histories.h"

namespace seqops::text::transducer_stream::hand_out {
namespace {

// Returns the slot with the highest possible `score_of(slot)`, and that score.
// The slot is -1 if there is none.
template <typename ScoreOf>
std::pair<int64_t, double> BestOf(const Problem& problem, ScoreOf score_of) {
  std::pair<int64_t, double> best = {-1, -INFINITY};
  for (int64_t slot = 0; slot < problem.slots; ++slot) {
    const double score = score_of(slot);
    if (IsPossible(problem.scores[slot]) && IsPossible(score) &&
        score > best.second) {
      best = {slot, score};
    }
  }
  return best;
}

// Puts the tokens [first, end) into a piece.
void AddTokens(const Problem& problem, const History& history, int32_t first,
               int32_t end, bool text_ends, stream::Piece& piece) {
  const View<const int32_t> tokens = ViewOf(history.tokens).Slice(0, end);
  piece.text =
      spell::TextOf(problem.wording.vocabulary, tokens, first, text_ends);
  piece.tokens.assign(tokens.begin() + first, tokens.end());
  piece.AddWords(problem.wording, tokens.From(first),
                 ViewOf(history.times).Slice(first, end - first));
}

void PutSteps(const HostVector<History>& histories, search::CellWriter& body) {
  int32_t width = 0;
  for (const History& history : histories)
    width = std::max(width, history.size());
  body.PutCount(width);
  for (const History& history : histories) {
    const auto put_column = [&](auto cell_of) {
      for (int32_t i = 0; i < width; ++i)
        body.Put(i < history.size() ? cell_of(i) : -1);
    };
    put_column([&](int32_t i) { return history.tokens[i]; });
    put_column([&](int32_t i) { return history.times[i].start; });
    put_column([&](int32_t i) { return history.times[i].end; });
    put_column([&](int32_t i) {
      return BitCast<int32_t>(history.times[i].confidence);
    });
  }
}

// The arrays follow in the order of TextResume's outputs.
void PutBody(const Call& call, const Progress& progress,
             const HostVector<History>& histories, search::CellWriter& body) {
  const auto put = [&](const Passed& array) {
    const Array& input = call[array.in()];
    body.PutAll<int32_t>(
        {input.As<const int32_t>(), input.bytes() / int64_t{sizeof(int32_t)}});
  };
  body.Put(progress);
  put(kElapsed);
  put(kAhead);
  for (const History& history : histories) body.Put(history.score);
  put(kKeys);
  PutSteps(histories, body);
  body.PutCount(call[kNotes.in()].shape[2]);
  put(kNotes);
  put(kMemory);
}

Status HandOut(const Problem& problem) {
  const Call& call = *problem.call;
  const bool is_last = *call[stream::kLast].As<const uint8_t>();
  auto progress =
      search::CellReader(RowsOf<int32_t>(call[kProgress.in()])).Get<Progress>();
  Histories histories(problem);
  const auto [best, score] = BestOf(problem, [&](int64_t slot) {
    return is_last ? problem.results[slot]
                   : problem.scores[slot] + problem.terms[slot];
  });
  stream::Piece piece;
  if (best < 0) {
    piece.score = -INFINITY;
  } else if (const History& leader = histories.all()[best];
             progress.tokens < 0 || progress.tokens > leader.size()) {
    return Status::Invalid("progress does not fit steps.");
  } else if (is_last) {
    AddTokens(problem, leader, progress.tokens, leader.size(),
              /*text_ends=*/true, piece);
    const int32_t frames = *call[kElapsed.in()].As<const int32_t>();
    for (int32_t& end : piece.ends) end = std::min(end, frames);
    piece.score = score - progress.score;
  } else {
    const stream::Cut cut = histories.Settle(
        best, {progress.tokens, 0, progress.is_in_a_long_word != 0});
    piece.partial_text =
        spell::TextOf(problem.wording.vocabulary, ViewOf(leader.tokens),
                      cut.end, /*ends=*/false);
    if (cut.end > progress.tokens) {
      AddTokens(problem, leader, progress.tokens, cut.end, /*text_ends=*/false,
                piece);
      piece.score = score - progress.score;
      histories.DropFirstTokens(cut.last_word);
      progress = {score, cut.end - cut.last_word, cut.is_in_a_long_word};
    }
  }

  stream::State next = {RowsOf<int32_t>(call[kHotwords.in()]), std::nullopt};
  search::CellWriter body;
  if (!is_last) {
    PutBody(call, progress, histories.all(), body);
    next.body = ViewOf(body.cells());
  }
  SEQOPS_RETURN_IF_ERROR(next.Deliver(call, call[kFingerprint]));
  return stream::Deliver(call, piece);
}

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  return CatchExhaustion("The stream", [&] { return HandOut(problem); });
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::transducer_stream::hand_out
