#include "tf_ops/adapters/threads/own_threads.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace seqops {
namespace {

// A kernel's next pass, or the gradient's kernel, usually comes sooner than a
// sleeping thread can be woken.
constexpr std::chrono::microseconds kSpin(100);

class Crew {
 public:
  void Schedule(std::function<void()> work, int most_threads) {
    {
      std::lock_guard<std::mutex> lock(mutex_);
      if (queue_.size() >= idle_ && threads_ < most_threads) {
        try {
          std::thread([this] { Serve(); }).detach();
          ++threads_, ++idle_;
        } catch (const std::system_error&) {
          // The process may have no more threads, so those that it has must do.
        }
      }
      if (threads_ == 0) return;
      queue_.push_back(std::move(work));
      ++queued_;
    }
    wake_.notify_one();
  }

 private:
  void Serve() {
    pthread_setname_np(pthread_self(), "seqops");
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpin;
      while (queued_ == 0 && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::yield();
      }
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, [this] { return !queue_.empty(); });
      const std::function<void()> work = std::move(queue_.front());
      queue_.pop_front();
      --queued_, --idle_;
      lock.unlock();
      work();
      lock.lock();
      ++idle_;
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  // The queue's size, which an idle thread can watch without the mutex.
  std::atomic<size_t> queued_{0};
  size_t idle_ = 0;
  int threads_ = 0;
};

// It is never destroyed, since an op may still run while the process exits.
std::atomic<Crew*> shared{nullptr};

// A forked child has none of the threads, and their locks may be held for ever.
// So it leaves the old crew alone, and makes another.
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { shared = nullptr; });

Crew& SharedCrew() {
  if (Crew* crew = shared) return *crew;
  auto made = std::make_unique<Crew>();
  Crew* first = nullptr;
  return shared.compare_exchange_strong(first, made.get()) ? *made.release()
                                                           : *first;
}

}  // namespace

void OwnThreads::Schedule(std::function<void()> work) {
  // The caller of ParallelFor counts as one of the threads.
  SharedCrew().Schedule(std::move(work), size_ - 1);
}

}  // namespace seqops
