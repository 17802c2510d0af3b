// The C functions behind a TextDecoder's stream. They fail as ../interface.h
// describes.

#include "tf_ops/ops/text/search/cpu/stream.h"

#include <cstdint>
#include <functional>
#include <optional>

#include "tf_ops/adapters/c_api/arguments.h"
#include "tf_ops/adapters/c_api/outcome.h"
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

// Takes the arguments of SeqOps>TextSearch, all but the frames. Their data must
// last as long as the stream, which has to be freed even if this fails.
SEQOPS_EXPORT char* seqops_stream_begin(const SeqOpsCall* given,
                                        StreamHandle** handle) {
  return OutcomeOf(kJob, [&] {
    *handle = new StreamHandle;
    SEQOPS_RETURN_IF_ERROR(SetArguments(*given, (*handle)->call));
    return (*handle)->call.SetAttr(ctc::kTimeMajor.name, false);
  });
}

// Takes float32 logits [time, classes]. Writes the three numbers of a
// Stream::Change: `kept`, and the address and size of `added`.
SEQOPS_EXPORT char* seqops_stream_feed(StreamHandle* handle, float* logits,
                                       int64_t time, int64_t classes,
                                       int64_t* result) {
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
  char* outcome = nullptr;
  CallingThread pool;
  ParallelFor(pool, 1, 1,
              [&](int64_t, int) { outcome = OutcomeOf(kJob, feed); });
  return outcome;
}

SEQOPS_EXPORT char* seqops_stream_free(StreamHandle* handle) {
  delete handle;
  return nullptr;
}

}  // namespace seqops::text::search
