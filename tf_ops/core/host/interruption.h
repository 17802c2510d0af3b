// Lets a caller stop a long kernel, as Ctrl-C should. The caller gives the
// thread that will run the kernel a flag, and sets that from another thread.

#ifndef TF_OPS_CORE_HOST_INTERRUPTION_H_
#define TF_OPS_CORE_HOST_INTERRUPTION_H_

#include <atomic>
#include <cstdint>

namespace seqops {

using InterruptionFlag = std::atomic<int32_t>;

// Null unless a caller has set it. ParallelFor passes it on to its workers.
inline thread_local const InterruptionFlag* interruption_flag = nullptr;

// A long loop should end once this is true. It need not write its results,
// since the call then fails.
inline bool IsInterrupted() {
  return interruption_flag &&
         interruption_flag->load(std::memory_order_relaxed);
}

}  // namespace seqops

#endif  // TF_OPS_CORE_HOST_INTERRUPTION_H_
