// Checks a state, takes its stream through a chunk, and writes the next state.

#include <memory>

#include "tf_ops/core/host/parallel.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/stream/cpu/stream.h"

namespace seqops::text::stream {
namespace {

Status Advance(const Problem& problem) {
  const Call& call = *problem.settings.call;
  const uint64_t fingerprint = FingerprintOf(call);
  State state;
  SEQOPS_RETURN_IF_ERROR(state.Read(problem.state, fingerprint));
  search::Settings settings = problem.settings;
  std::unique_ptr<Hotwords> storage;
  SEQOPS_RETURN_IF_ERROR(settings.AddHotwords(state.hotwords, storage));
  const auto stream = std::make_unique<Stream>(problem, settings);
  if (state.body) {
    search::CellReader cells(*state.body);
    stream->Load(cells);
    if (!cells.is_done()) return BadState();
  }

  SEQOPS_RETURN_IF_ERROR(stream->AddFrames());
  Piece piece;
  SEQOPS_RETURN_IF_ERROR(*problem.last ? stream->Finish(piece)
                                       : stream->Take(piece));
  search::CellWriter body;
  state.body.reset();
  if (!*problem.last) {
    stream->Save(body);
    state.body = ViewOf(body.cells());
  }
  SEQOPS_RETURN_IF_ERROR(state.Deliver(call, fingerprint));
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
