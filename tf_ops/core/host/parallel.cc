#include "tf_ops/core/host/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "tf_ops/core/array.h"
#include "tf_ops/core/host/interruption.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace seqops {
namespace {

// Frameworks set this mode on some of their threads and not on others, and a
// result must not depend on which one computed it.
class ScopedFlushDenormals {
 public:
  ScopedFlushDenormals() : saved_(Get()) { Set(saved_ | kFlush); }
  ~ScopedFlushDenormals() { Set(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlush = 0x8040;  // MXCSR.FTZ and MXCSR.DAZ
  static uint64_t Get() { return _mm_getcsr(); }
  static void Set(uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlush = 1 << 24;  // FPCR.FZ
  static uint64_t Get() {
    uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void Set(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "Only x86-64 and AArch64 are supported."
#endif

  const uint64_t saved_;
};

// The pool's threads share ownership of a Job, since they may start after
// ParallelFor has returned. By then no task is left to claim, so they never
// touch `task_`.
class Job {
 public:
  Job(int workers, int64_t count, const std::function<void(int64_t, int)>& task)
      : workers_(workers), count_(count), task_(task), unfinished_(count) {}

  // The first threads to call this become the job's workers.
  void Work() {
    const int worker = arrived_.fetch_add(1);
    if (worker >= workers_) return;
    ScopedFlushDenormals flush;
    const InterruptionFlag* const own = std::exchange(interruption_flag, flag_);
    int64_t finished = 0;
    for (int64_t index; (index = next_.fetch_add(1)) < count_; ++finished) {
      task_(index, worker);
    }
    interruption_flag = own;
    if (finished > 0 && unfinished_.fetch_sub(finished) == finished) {
      // Taking the lock keeps the caller from missing the news. Releasing it
      // first spares the caller from waking only to wait for the lock.
      mutex_.lock();
      mutex_.unlock();
      all_finished_.notify_one();
    }
  }

  // Returns whether the job was finished in time.
  bool SleepAtMost(std::chrono::milliseconds limit) {
    std::unique_lock<std::mutex> lock(mutex_);
    return all_finished_.wait_for(lock, limit,
                                  [this] { return unfinished_ == 0; });
  }

  void Wait() {
    // The last task usually ends sooner than a sleeping thread can be woken.
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (unfinished_ > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    std::unique_lock<std::mutex> lock(mutex_);
    all_finished_.wait(lock, [this] { return unfinished_ == 0; });
  }

 private:
  const int workers_;
  const int64_t count_;
  const std::function<void(int64_t, int)>& task_;
  const InterruptionFlag* const flag_ = interruption_flag;
  std::atomic<int> arrived_{0};
  std::atomic<int64_t> next_{0};
  std::atomic<int64_t> unfinished_;
  std::mutex mutex_;
  std::condition_variable all_finished_;
};

}  // namespace

int WorkersFor(double elements, int threads) {
  // Reading this many floats takes about as long as waking a thread.
  constexpr double kElementsPerWorker = 65536;
  return std::clamp<double>(elements / kElementsPerWorker, 1, threads);
}

void ParallelFor(ThreadPool& pool, int workers, int64_t count,
                 const std::function<void(int64_t, int)>& task, Caller caller) {
  workers = std::max<int64_t>(std::min<int64_t>(workers, count), 1);
  const bool sleeps =
      caller == Caller::kMaySleep && workers > 1 && pool.ExpectsCallerToSleep();
  const auto job = std::make_shared<Job>(workers, count, task);
  if (workers > 1 && pool.RunOnAll([&job] { job->Work(); })) return;
  for (int i = sleeps ? 0 : 1; i < workers; ++i) {
    pool.Schedule([job] { job->Work(); });
  }
  // The pool may be busy, or have lost its threads in a fork.
  if (sleeps && job->SleepAtMost(std::chrono::milliseconds(2))) return;
  job->Work();
  job->Wait();
}

void ParallelForRanges(ThreadPool& pool, int workers, int64_t count,
                       const std::function<void(int64_t, int64_t, int)>& task,
                       Caller caller) {
  if (count == 0) return;
  // This many ranges even out rows of unequal length, and threads that start
  // late.
  constexpr int kRangesPerWorker = 16;
  const int64_t step =
      workers == 1 ? count : CeilDiv(count, workers * kRangesPerWorker);
  ParallelFor(
      pool, workers, CeilDiv(count, step),
      [&](int64_t i, int worker) {
        task(i * step, std::min(count, (i + 1) * step), worker);
      },
      caller);
}

}  // namespace seqops
