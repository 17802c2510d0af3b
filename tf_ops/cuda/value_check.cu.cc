#include "tf_ops/cuda/value_check.cu.h"

#include <cuda_runtime.h>

#include <mutex>
#include <type_traits>

#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops::cuda {
namespace {

Status ToStatus(cudaError_t code) {
  if (code == cudaSuccess) return {};
  return Status::Internal("CUDA failed while tf-seqops checked its inputs: ",
                          cudaGetErrorString(code));
}

// While any thread captures a CUDA graph in the default mode, no other may
// allocate or wait, unless it declares that it has no part in the capture.
class OutsideAnyCapture {
 public:
  OutsideAnyCapture() { cudaThreadExchangeStreamCaptureMode(&other_); }
  ~OutsideAnyCapture() { cudaThreadExchangeStreamCaptureMode(&other_); }

 private:
  cudaStreamCaptureMode other_ = cudaStreamCaptureModeRelaxed;
};

// A point in a stream. An event belongs to the GPU that was current when it was
// made, and costs little to make, so none is kept for a later call.
class Event {
 public:
  ~Event() {
    if (event_ != nullptr) cudaEventDestroy(event_);
  }

  Status Record(Stream stream) {
    SEQOPS_RETURN_IF_ERROR(
        ToStatus(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming)));
    return ToStatus(cudaEventRecord(event_, static_cast<cudaStream_t>(stream)));
  }
  Status Wait() const { return ToStatus(cudaEventSynchronize(event_)); }

 private:
  cudaEvent_t event_ = nullptr;
};

// The rule of ShapeInference::CheckDynamicSizes, for one axis.
struct SizesAgree {
  int64_t threads() const { return bound != kUnknown; }
  __device__ bool IsBroken() const {
    return *least != *greatest || !LengthFits(*least, bound);
  }

  const int32_t *least, *greatest;
  int64_t bound;
};

}  // namespace

// Allocating or freeing pinned memory can wait for the whole GPU. So it comes a
// page at a time, and is never freed.
class ValueCheck::AlarmPool {
 public:
  static AlarmPool& Get() {
    static AlarmPool* const pool = new AlarmPool;
    return *pool;
  }

  Status Take(Alarms*& alarms) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (free_.empty()) {
      constexpr int kPageBytes = 4096;
      // With unified addressing, which every 64-bit process has, all GPUs see
      // such memory at the host's own address.
      void* page;
      SEQOPS_RETURN_IF_ERROR(ToStatus(cudaHostAlloc(
          &page, kPageBytes, cudaHostAllocPortable | cudaHostAllocMapped)));
      for (size_t i = 0; i < kPageBytes / sizeof(Alarms); ++i) {
        free_.push_back(static_cast<Alarms*>(page) + i);
      }
    }
    alarms = free_.back();
    free_.pop_back();
    *alarms = {};
    return {};
  }

  // No queued kernel may still have them.
  void GiveBack(Alarms* alarms) {
    const std::lock_guard<std::mutex> lock(mutex_);
    free_.push_back(alarms);
  }

 private:
  std::mutex mutex_;
  std::vector<Alarms*> free_;
};

Status ValueCheck::Run(const std::function<Status()>& queue_check,
                       const std::function<Status()>& queue_work,
                       Status (*check_on_host)(const Call&)) {
  // CUDA would take null for its default stream, which is not ordered with the
  // framework's own work.
  if (stream_ == nullptr) {
    return Status::Internal(call_.op->name,
                            " was given no CUDA stream to run on.");
  }
  cudaStreamCaptureStatus capture;
  SEQOPS_RETURN_IF_ERROR(ToStatus(
      cudaStreamIsCapturing(static_cast<cudaStream_t>(stream_), &capture)));
  if (capture != cudaStreamCaptureStatusNone) return queue_work();

  const OutsideAnyCapture scope;
  SEQOPS_RETURN_IF_ERROR(RequireDynamicSizes());
  SEQOPS_RETURN_IF_ERROR(queue_check());
  if (alarms_ == nullptr) return queue_work();

  // If CUDA fails from here on, the check may yet write to the alarms, so they
  // are not given back.
  Event checked;
  SEQOPS_RETURN_IF_ERROR(checked.Record(stream_));
  SEQOPS_RETURN_IF_ERROR(queue_work());
  SEQOPS_RETURN_IF_ERROR(checked.Wait());
  const Alarms found = *alarms_;
  AlarmPool::Get().GiveBack(std::exchange(alarms_, nullptr));
  if (!found.broken_rule && !found.probabilities) return {};
  return CatchExhaustion("Naming a bad value", [&] {
    return Explain(found.probabilities, check_on_host);
  });
}

Status ValueCheck::BorrowAlarms() {
  return alarms_ == nullptr ? AlarmPool::Get().Take(alarms_) : Status();
}

Status ValueCheck::RequireDynamicSizes() {
  if (call_.dynamic_sizes == nullptr) return {};
  ShapeInference shapes(call_);
  SEQOPS_RETURN_IF_ERROR(shapes.Run());
  for (int id = 0; id < shapes.axis_count(); ++id) {
    const int32_t* least = call_.dynamic_sizes + id;
    SEQOPS_RETURN_IF_ERROR(Require(SizesAgree{
        least, least + shapes.axis_count(), shapes.size({id, nullptr})}));
  }
  return {};
}

Status ValueCheck::Explain(bool probabilities,
                           Status (*check_on_host)(const Call&)) const {
  Call call = call_;
  ShapeInference shapes(call);
  SEQOPS_RETURN_IF_ERROR(shapes.Run());
  if (!probabilities) {
    for (const size_t index : spared_) call.inputs[index].data = nullptr;
    // An op without this attribute does not look anyway.
    (void)call.SetAttr(kRefuseProbabilities.name, false);
  }

  const auto stream = static_cast<cudaStream_t>(stream_);
  std::vector<HostVector<char>> copies;
  const auto move_to_host = [&](auto*& data, int64_t bytes) {
    if (data == nullptr || bytes == 0) return Status();
    void* const copy = copies.emplace_back(bytes).data();
    SEQOPS_RETURN_IF_ERROR(ToStatus(
        cudaMemcpyAsync(copy, data, bytes, cudaMemcpyDefault, stream)));
    data = static_cast<std::decay_t<decltype(data)>>(copy);
    return ToStatus(cudaStreamSynchronize(stream));
  };
  for (Array& input : call.inputs) {
    if (!input.present) continue;
    SEQOPS_RETURN_IF_ERROR(move_to_host(input.data, input.bytes()));
  }
  SEQOPS_RETURN_IF_ERROR(move_to_host(
      call.dynamic_sizes, 2 * shapes.axis_count() * sizeof(int32_t)));
  SEQOPS_RETURN_IF_ERROR(shapes.CheckDynamicSizes());
  return check_on_host(call);
}

}  // namespace seqops::cuda
