// A CUDA stream in the emulator. It is as lazy as CUDA allows: a kernel runs
// only once the host waits for it. So a host that reads a result early reads
// none.
//
// A kernel that is given pinned memory counts as a check, and a byte that it
// sets there as an alarm. The stream holds each call to what
// cuda/value_check.cu.h promises, and these are errors:
//
//   - to wait for more than the checks, unless one has raised an alarm;
//   - to queue a kernel after a wait, since the GPU would have stood idle;
//   - to end a call without having waited for its checks;
//   - to wait, or to use pinned memory, during a capture.

#ifndef TF_OPS_TESTING_EMULATOR_STREAM_H_
#define TF_OPS_TESTING_EMULATOR_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>

namespace seqops::emulator {

// Functions that return a string return what went wrong, or nothing.
class Stream {
 public:
  // Runs a kernel, and returns what went wrong.
  using Kernel = std::function<std::string()>;

  // Ends a call, by running all that it has left in the queue.
  std::string Finish();

  // The rest is for cuda_runtime.h.

  // `alarm` is the kernel's pinned memory, or null.
  std::string Queue(Kernel kernel, const bool* alarm);
  // How many kernels have ever been queued.
  int64_t end() const { return done_ + queue_.size(); }
  // Runs the kernels before `position`, which end() gave.
  std::string WaitFor(int64_t position);

  // Whether it acts as if it were being captured into a graph.
  bool capturing = false;

 private:
  struct Entry {
    Kernel kernel;
    const bool* alarm;
  };

  std::string RunNext();

  std::deque<Entry> queue_;
  int64_t done_ = 0;
  // These two are about the current call.
  bool has_waited_ = false, alarmed_ = false;
};

// Each thread has a stream of its own, and may use no other.
Stream* TheStream();

// How many calls have waited so far, on all streams.
int64_t CallsThatWaited();

// The memory starts full of garbage, and is never freed.
void* AllocatePinned(size_t bytes);
bool IsPinned(const void* address);

}  // namespace seqops::emulator

#endif  // TF_OPS_TESTING_EMULATOR_STREAM_H_
