// The C functions behind a TextDecoder's stream. The caller gives it the
// arguments of SeqOps>TextSearch by name, all but the frames, and then feeds
// it. Each function returns what outcome.h describes.

#include "tf_ops/ops/text/search/cpu/stream.h"

#include <cstdint>
#include <functional>
#include <optional>

#include "tf_ops/adapters/c_api/text/outcome.h"
#include "tf_ops/core/export.h"
#include "tf_ops/core/host/parallel.h"

namespace seqops::text::search {
namespace {

constexpr char kJob[] = "The stream";

class CallingThread : public ThreadPool {
 public:
  int size() const override { return 1; }
  void Schedule(std::function<void()> work) override { work(); }
};

}  // namespace

struct StreamHandle {
  Call call{Definition()};
  std::optional<Stream> stream;
};

SEQOPS_EXPORT const char* seqops_stream_begin(StreamHandle** handle) {
  return OutcomeOf(kJob, [&] {
    *handle = new StreamHandle;
    return (*handle)->call.SetAttr(ctc::kTimeMajor.name, false);
  });
}

// The data must last as long as the stream.
SEQOPS_EXPORT const char* seqops_stream_input(StreamHandle* handle,
                                              const char* name,
                                              const char* dtype, int64_t rank,
                                              const int64_t* shape,
                                              void* data) {
  return OutcomeOf(kJob, [&] {
    const std::optional<DType> type = DTypeNamed(dtype);
    if (!type) return Status::Invalid(name, " may not be ", dtype, ".");
    return handle->call.SetInput(
        name, {true, true, Shape(shape, shape + rank), *type, data});
  });
}

SEQOPS_EXPORT const char* seqops_stream_attr(StreamHandle* handle,
                                             const char* name, int64_t value,
                                             int64_t is_bool) {
  return OutcomeOf(kJob, [&] {
    return handle->call.SetAttr(
        name, is_bool ? AttrValue(value != 0) : AttrValue(value));
  });
}

SEQOPS_EXPORT const char* seqops_stream_float(StreamHandle* handle,
                                              const char* name, float value) {
  return OutcomeOf(kJob, [&] { return handle->call.SetAttr(name, value); });
}

// Takes float32 logits [time, classes]. Writes the three numbers of a
// Stream::Change: `kept`, and the address and size of `added`.
SEQOPS_EXPORT const char* seqops_stream_feed(StreamHandle* handle,
                                             float* logits, int64_t time,
                                             int64_t classes, int64_t* result) {
  const auto feed = [&] {
    Call call = handle->call;
    SEQOPS_RETURN_IF_ERROR(call.SetInput(
        ctc::kLogits.name,
        {true, true, {1, time, classes}, DType::kFloat32, logits}));
    SEQOPS_RETURN_IF_ERROR(ShapeInference(call).Run());
    const ctc::FrameProblem chunk = ctc::FrameProblem::Read(call);
    SEQOPS_RETURN_IF_ERROR(chunk.CheckValues());
    if (!handle->stream) {
      const Settings settings = Settings::Read(call);
      SEQOPS_RETURN_IF_ERROR(settings.CheckValues());
      handle->stream.emplace(settings, chunk.blank);
    }
    Stream::Change change;
    SEQOPS_RETURN_IF_ERROR(handle->stream->Feed(chunk, &change));
    result[0] = change.kept;
    result[1] = reinterpret_cast<intptr_t>(change.added.data());
    result[2] = change.added.size();
    return Status();
  };
  // ParallelFor treats denormals as the op's threads do.
  const char* outcome = nullptr;
  CallingThread pool;
  ParallelFor(pool, 1, 1,
              [&](int64_t, int) { outcome = OutcomeOf(kJob, feed); });
  return outcome;
}

SEQOPS_EXPORT const char* seqops_stream_free(StreamHandle* handle) {
  delete handle;
  return nullptr;
}

}  // namespace seqops::text::search
