#include "tf_ops/adapters/tensorflow_c/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

namespace seqops::tensorflow_c {
namespace {

// A kernel's next pass, or the gradient's kernel, usually comes sooner than a
// sleeping thread can be woken.
constexpr std::chrono::microseconds kSpin(100);

std::atomic<int> intra_op_setting{0};

// It is never destroyed, since an op may still run while the process exits.
std::atomic<LazyThreads*> shared{nullptr};

// A forked child has none of the threads, and their locks may be held for ever.
// So it leaves the old pool alone, and makes another.
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { shared = nullptr; });

}  // namespace

LazyThreads::~LazyThreads() {
  {
    std::lock_guard<std::mutex> lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void LazyThreads::Schedule(std::function<void()> work) {
  {
    std::lock_guard<std::mutex> lock(mutex_);
    // The caller of ParallelFor counts as one of the threads.
    if (queue_.size() >= idle_ && int(threads_.size()) + 1 < size_) {
      try {
        threads_.emplace_back([this] { Serve(); });
        ++idle_;
      } catch (const std::system_error&) {
        // The process may have no more threads, so those that it has must do.
      }
    }
    if (threads_.empty()) return;
    queue_.push_back(std::move(work));
    ++queued_;
  }
  wake_.notify_one();
}

void LazyThreads::Serve() {
  pthread_setname_np(pthread_self(), "seqops");
  for (;;) {
    const auto deadline = std::chrono::steady_clock::now() + kSpin;
    while (queued_ == 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    std::unique_lock<std::mutex> lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    --queued_, --idle_;
    lock.unlock();
    work();
    lock.lock();
    ++idle_;
  }
}

int IntraOpThreads(int setting) {
  if (setting > 0) return setting;
  const char* variable = std::getenv("TF_NUM_INTRAOP_THREADS");
  if (variable && std::atoi(variable) > 0) return std::atoi(variable);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
  return std::max(1u, std::thread::hardware_concurrency());
}

ThreadPool& SharedThreads() {
  if (LazyThreads* threads = shared) return *threads;
  auto made = std::make_unique<LazyThreads>(IntraOpThreads(intra_op_setting));
  LazyThreads* first = nullptr;
  return shared.compare_exchange_strong(first, made.get()) ? *made.release()
                                                           : *first;
}

}  // namespace seqops::tensorflow_c

void seqops_set_threads(int setting) {
  seqops::tensorflow_c::intra_op_setting = setting;
}
