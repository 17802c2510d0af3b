// The C API has no access to TensorFlow's threads, so the stable library keeps
// its own, and as many.

#ifndef TF_OPS_ADAPTERS_TENSORFLOW_C_THREADS_H_
#define TF_OPS_ADAPTERS_TENSORFLOW_C_THREADS_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "tf_ops/core/export.h"
#include "tf_ops/core/host/parallel.h"

namespace seqops::tensorflow_c {

// Starts a thread only when there is work and no idle thread to take it. Work
// that cannot get a thread is dropped, which ParallelFor allows.
class LazyThreads : public ThreadPool {
 public:
  explicit LazyThreads(int size) : size_(size) {}
  ~LazyThreads() override;

  int size() const override { return size_; }
  void Schedule(std::function<void()> work) override;

 private:
  void Serve();

  const int size_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  // The queue's size, which an idle thread can watch without the mutex.
  std::atomic<size_t> queued_{0};
  size_t idle_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

// TensorFlow's rule for the threads of one op: the `setting` if it is above 0,
// else TF_NUM_INTRAOP_THREADS, else the processors that this process may use.
int IntraOpThreads(int setting);

// The threads that all kernels share.
ThreadPool& SharedThreads();

}  // namespace seqops::tensorflow_c

// Gives TensorFlow's setting, which counts until the first kernel has run. A
// kernel must never ask Python for it: Python's lock may be held by a thread
// that is waiting for that kernel.
SEQOPS_EXPORT void seqops_set_threads(int setting);

#endif  // TF_OPS_ADAPTERS_TENSORFLOW_C_THREADS_H_
