// Runs a kernel's tasks on the caller's threads.

#ifndef TF_OPS_CORE_HOST_PARALLEL_H_
#define TF_OPS_CORE_HOST_PARALLEL_H_

#include <cstdint>
#include <functional>

namespace seqops {

// An adapter implements this with its framework's threads.
class ThreadPool {
 public:
  virtual ~ThreadPool() = default;
  // How many threads may work at once, counting the calling one.
  virtual int size() const = 0;
  virtual void Schedule(std::function<void()> work) = 0;
  // A pool whose threads work only as a team runs `work` on each of them, the
  // calling one included, and returns true once all have finished.
  virtual bool RunOnAll(std::function<void()> /*work*/) { return false; }
  // Whether the framework's own ops leave their work to size() other threads,
  // while the calling one sleeps.
  virtual bool ExpectsCallerToSleep() const { return false; }
};

// What the thread that starts a job does meanwhile.
enum class Caller {
  kWorks,
  // It sleeps if the pool expects that. The threads that ran the previous op
  // are then still awake, with its output in their caches, and a caller that
  // worked would take a core from one of them. Waking the caller takes time
  // too, so this pays only for a long job that needs the whole pool.
  kMaySleep,
};

// How many of `threads` are worth waking for a job that costs about as much as
// reading `elements` floats.
int WorkersFor(double elements, int threads);

// Runs `task(index, worker)` for each index in [0, count), starting them in
// order. `worker` is below `workers`, and no two running tasks share one, so it
// can select scratch memory. Every task runs with denormals flushed to zero.
//
// The calling thread waits without a limit only for tasks that have started, so
// this cannot deadlock on a busy pool or on one of the pool's own threads.
void ParallelFor(ThreadPool& pool, int workers, int64_t count,
                 const std::function<void(int64_t, int)>& task,
                 Caller caller = Caller::kWorks);

// Likewise for `task(begin, end, worker)`, over a few ranges for each worker.
void ParallelForRanges(ThreadPool& pool, int workers, int64_t count,
                       const std::function<void(int64_t, int64_t, int)>& task,
                       Caller caller = Caller::kWorks);

}  // namespace seqops

#endif  // TF_OPS_CORE_HOST_PARALLEL_H_
