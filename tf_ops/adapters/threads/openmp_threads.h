// The threads of the OpenMP runtime that a framework has loaded. They spin for
// milliseconds after each of its ops, so threads of our own would get no core.

#ifndef TF_OPS_ADAPTERS_THREADS_OPENMP_THREADS_H_
#define TF_OPS_ADAPTERS_THREADS_OPENMP_THREADS_H_

#include <functional>

#include "tf_ops/core/host/parallel.h"

namespace seqops {

class OpenMpThreads : public ThreadPool {
 public:
  // The type of GOMP_parallel, which the runtimes of GCC, LLVM and Intel have.
  using Parallel = void (*)(void (*run)(void*), void* data, unsigned threads,
                            unsigned flags);

  OpenMpThreads(Parallel parallel, int size)
      : parallel_(parallel), size_(size) {}

  int size() const override { return size_; }
  void Schedule(std::function<void()> work) override { work(); }

  // It takes the whole team even for less work, since GCC's runtime would end
  // the threads that a smaller team leaves out.
  bool RunOnAll(std::function<void()> work) override {
    const auto run = [](void* data) {
      (*static_cast<std::function<void()>*>(data))();
    };
    parallel_(run, &work, size_, 0);
    return true;
  }

 private:
  const Parallel parallel_;
  const int size_;
};

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_THREADS_OPENMP_THREADS_H_
