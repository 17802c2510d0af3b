// Takes apart the state that hand_out.cc has written.

#include <utility>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/stream/cpu/state.h"
#include "tf_ops/ops/text/transducer_stream/op.h"

namespace seqops::text::transducer_stream::resume {
namespace {

template <typename T>
View<T> OutputOf(const Call& call, const Passed& array) {
  const Array& output = call[array.out()];
  return {output.As<T>(), output.Count()};
}

// Returns the body of a state in which the first slot has the empty text.
HostVector<int32_t> FirstBody(const Call& call) {
  const int64_t slots = call[kSlotCount];
  HostVector<double> scores(slots, kNever);
  scores[0] = 0;
  search::CellWriter body;
  body.Put(Progress{}, /*elapsed=*/int32_t{0});
  body.PutAll(ViewOf(HostVector<int32_t>(slots)));
  body.PutAll(ViewOf(scores));
  body.PutAll(ViewOf(HostVector<int64_t>(slots)));
  body.PutCount(/*of the steps=*/0);
  body.PutCount(/*of the notes=*/0);
  body.PutAll(RowsOf<int32_t>(call[kFirstMemory]));
  return std::move(body.cells());
}

// Reads an array whose last size is stored before it.
Status ReadRows(const Call& call, const Passed& array, Shape shape,
                int64_t rows, search::CellReader& cells) {
  shape.push_back(cells.Count(rows));
  HostVector<int32_t> values(rows * shape.back());
  cells.GetAll<int32_t>({values.data(), int64_t(values.size())});
  return call.Deliver(array.out(), shape, values.data());
}

Status Resume(const Call& call) {
  stream::State state;
  SEQOPS_RETURN_IF_ERROR(
      state.Read(RowsOf<int32_t>(call[stream::kState]), call[kFingerprint]));
  const HostVector<int32_t> first =
      state.body ? HostVector<int32_t>() : FirstBody(call);
  search::CellReader cells(state.body.value_or(ViewOf(first)));
  for (const Passed& array : {kProgress, kElapsed, kAhead}) {
    cells.GetAll(OutputOf<int32_t>(call, array));
  }
  cells.GetAll(OutputOf<double>(call, kScores));
  cells.GetAll(OutputOf<int64_t>(call, kKeys));
  const int64_t slots = call[kSlotCount];
  SEQOPS_RETURN_IF_ERROR(ReadRows(call, kSteps, {1, slots, kStepColumns},
                                  slots * kStepColumns, cells));
  SEQOPS_RETURN_IF_ERROR(ReadRows(call, kNotes, {1, slots}, slots, cells));
  cells.GetAll(OutputOf<int32_t>(call, kMemory));
  if (!cells.is_done()) return stream::BadState();
  return call.Deliver(kHotwords.out(), {state.hotwords.size()},
                      state.hotwords.data());
}

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  return CatchExhaustion("The stream", [&] { return Resume(*problem.call); });
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::transducer_stream::resume
