// Checks a state, takes its stream through a chunk, and writes the next state.

#include <algorithm>
#include <memory>

#include "tf_ops/core/host/parallel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/stream/cpu/stream.h"

namespace seqops::text::stream {
namespace {

// It follows the hotwords, and is no byte. A new layout needs a new mark.
constexpr int32_t kMark = -3;

Status Deliver(const Call& call, const Piece& piece) {
  HostVector<int32_t> codes;
  HostVector<int64_t> splits = {0};
  const auto add = [&](const HostVector<int32_t>& more) {
    codes.insert(codes.end(), more.begin(), more.end());
  };
  for (const spell::Codes* text : {&piece.text, &piece.partial_text}) {
    add(*text);
    splits.push_back(codes.size());
  }
  for (const int64_t limit : piece.word_limits) {
    splits.push_back(codes.size() + limit);
  }
  add(piece.word_codes);
  double* const scores = call[kScore].As<double>();
  scores[0] = piece.score;
  if (call[kGivesDetails]) {
    scores[1] = piece.model_score;
    add(piece.tokens);
    splits.push_back(codes.size());
  }
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kCodes, codes));
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kCodeSplits, splits));
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kStarts, piece.starts));
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kEnds, piece.ends));
  return spell::Deliver(call, kConfidences, piece.confidences);
}

Status Advance(const Problem& problem) {
  const Call& call = *problem.settings.call;
  const View<const int32_t> state = problem.state;
  const View<const int32_t> hotwords = state.Slice(
      0, std::find(state.begin(), state.end(), kMark) - state.begin());
  const bool is_fresh = hotwords.size() == state.size();
  constexpr int64_t kChecksumCells = sizeof(uint64_t) / sizeof(int32_t);
  const int64_t body = state.size() - kChecksumCells;
  if (std::any_of(hotwords.begin(), hotwords.end(),
                  [](uint32_t byte) { return byte > 0xff; }) ||
      (!is_fresh && (body <= hotwords.size() ||
                     search::CellReader(state.From(body)).Get<uint64_t>() !=
                         ChecksumOf(call, state.Slice(0, body))))) {
    return BadState();
  }
  search::Settings settings = problem.settings;
  std::unique_ptr<Hotwords> storage;
  SEQOPS_RETURN_IF_ERROR(settings.AddHotwords(hotwords, storage));
  const auto stream = std::make_unique<Stream>(problem, settings);
  if (!is_fresh) {
    search::CellReader cells(state.Slice(0, body).From(hotwords.size() + 1));
    stream->Load(cells);
    if (!cells.is_done()) return BadState();
  }

  SEQOPS_RETURN_IF_ERROR(stream->AddFrames());
  Piece piece;
  SEQOPS_RETURN_IF_ERROR(*problem.last ? stream->Finish(piece)
                                       : stream->Take(piece));
  search::CellWriter next;
  next.PutAll(hotwords);
  if (!*problem.last) {
    next.Put(kMark);
    stream->Save(next);
    next.Put(ChecksumOf(call, ViewOf(next.cells())));
  }
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kNextState, next.cells()));
  return Deliver(call, piece);
}

Status Run(const Problem& problem, Workspace&, ThreadPool& pool) {
  Status status;
  // ParallelFor treats denormals as it does for the search of a whole row.
  ParallelFor(pool, 1, 1, [&](int64_t, int) {
    status = CatchExhaustion("The stream", [&] { return Advance(problem); });
  });
  return status;
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace

}  // namespace seqops::text::stream
