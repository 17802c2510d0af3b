// The library's own threads, for the adapters that can borrow none.

#ifndef TF_OPS_ADAPTERS_THREADS_OWN_THREADS_H_
#define TF_OPS_ADAPTERS_THREADS_OWN_THREADS_H_

#include <functional>

#include "tf_ops/core/host/parallel.h"

namespace seqops {

// All of these share one set of threads, so many callers at once start no more
// than the largest of them would. A thread starts only when there is work and
// no idle thread to take it. Work that cannot get a thread is dropped, which
// ParallelFor allows.
class OwnThreads : public ThreadPool {
 public:
  explicit OwnThreads(int size) : size_(size) {}

  int size() const override { return size_; }
  void Schedule(std::function<void()> work) override;

 private:
  const int size_;
};

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_THREADS_OWN_THREADS_H_
