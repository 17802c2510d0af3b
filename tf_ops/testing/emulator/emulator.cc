#include "tf_ops/testing/emulator/emulator.h"

#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <random>
#include <vector>

#include "tf_ops/core/status.h"
#include "tf_ops/testing/emulator/fibre.h"

namespace seqops::cuda {
// What SharedMemory declares as `extern __shared__`.
uint4 shared_memory[48 * 1024 / sizeof(uint4)];
}  // namespace seqops::cuda

namespace seqops::emulator {

Position position;

namespace {

constexpr int kWarp = 32;
constexpr int kMaxThreads = 1024;
constexpr int kMaxSharedBytes = sizeof(cuda::shared_memory);

struct Thread {
  enum State { kAtWarp, kAtBlock, kFinished };

  bool IsWith(const Thread& other) const {
    return state == other.state &&
           (state == kFinished ||
            (site.line == other.site.line &&
             (site.file == other.site.file ||
              std::strcmp(site.file, other.site.file) == 0)));
  }
  std::string Where() const {
    return state == kFinished ? "has returned"
                              : Concat("waits at ", site.file, ":", site.line);
  }

  Fibre fibre;
  State state;
  Site site;
  unsigned mask;
  int value;
};

class Device {
 public:
  static Device& Get() {
    static Device* const device = new Device;
    return *device;
  }

  void SetSchedule(const Schedule& schedule) {
    std::lock_guard<std::mutex> lock(mutex_);
    schedule_ = schedule;
    random_.seed(schedule.seed);
  }

  std::string Launch(unsigned blocks, unsigned threads, int shared_bytes,
                     const std::function<void()>& body) {
    std::lock_guard<std::mutex> lock(mutex_);
    position = {{0}, {0}, {threads}, {blocks}};
    // AddressSanitizer then sees any access past what the launch asked for.
    ASAN_POISON_MEMORY_REGION(cuda::shared_memory, kMaxSharedBytes);
    ASAN_UNPOISON_MEMORY_REGION(cuda::shared_memory, shared_bytes);
    for (const int block : Order(blocks)) {
      position.block.x = block;
      std::memset(cuda::shared_memory, schedule_.poison, shared_bytes);
      const std::string error = RunBlock(threads, body);
      if (!error.empty()) return Concat("In block ", block, ", ", error);
    }
    return "";
  }

  void Wait(Thread::State state, Site site, unsigned mask, int value) {
    Thread& thread = threads_[position.thread.x];
    thread.state = state;
    thread.site = site;
    thread.mask = mask;
    thread.value = value;
    thread.fibre.Yield();
  }

  bool block_flag() const { return block_flag_; }
  const int* warp_values() const { return warp_values_; }

 private:
  std::vector<int> Order(int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    if (schedule_.order == Schedule::kReversed)
      std::reverse(order.begin(), order.end());
    if (schedule_.order == Schedule::kShuffled)
      std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  std::string RunBlock(int threads, const std::function<void()>& body) {
    for (int i = 0; i < threads; ++i) threads_[i].fibre.Reset(body);
    const std::vector<int> lanes = Order(kWarp);
    for (;;) {
      for (const int warp : Order(threads / kWarp)) {
        const std::string error = RunWarp(warp * kWarp, lanes);
        if (!error.empty()) return error;
      }
      block_flag_ = false;
      for (int i = 0; i < threads; ++i) {
        if (!threads_[i].IsWith(threads_[0])) return Divergence(0, i);
        block_flag_ |= threads_[i].value;
      }
      if (threads_[0].state == Thread::kFinished) return "";
    }
  }

  // Runs the warp that starts with thread `first` up to the block's next
  // barrier.
  std::string RunWarp(int first, const std::vector<int>& lanes) {
    for (;;) {
      for (const int lane : lanes) {
        position.thread.x = first + lane;
        Thread& thread = threads_[first + lane];
        thread.fibre.Resume();
        if (thread.fibre.finished()) thread.state = Thread::kFinished;
      }
      for (int i = first; i < first + kWarp; ++i) {
        if (!threads_[i].IsWith(threads_[first])) return Divergence(first, i);
        if (threads_[i].state == Thread::kAtWarp && threads_[i].mask != ~0u) {
          return "a warp operation leaves lanes out, which is not emulated.";
        }
        warp_values_[i - first] = threads_[i].value;
      }
      if (threads_[first].state != Thread::kAtWarp) return "";
    }
  }

  std::string Divergence(int a, int b) const {
    return Concat("a barrier or shuffle is divergent: thread ", a, " ",
                  threads_[a].Where(), ", but thread ", b, " ",
                  threads_[b].Where(), ".");
  }

  // A framework may launch from several threads.
  std::mutex mutex_;
  Schedule schedule_;
  std::minstd_rand random_;
  std::vector<Thread> threads_{kMaxThreads};
  bool block_flag_ = false;
  int warp_values_[kWarp] = {};
};

}  // namespace

void SetSchedule(const Schedule& schedule) {
  Device::Get().SetSchedule(schedule);
}

std::string Launch(int64_t blocks, int threads, int shared_bytes,
                   const std::function<void()>& thread) {
  if (blocks < 1 || blocks > 0x7fffffff || threads < 1 ||
      threads > kMaxThreads || shared_bytes < 0 ||
      shared_bytes > kMaxSharedBytes) {
    return Concat(blocks, " blocks of ", threads, " threads with ",
                  shared_bytes, " shared bytes are beyond CUDA's limits.");
  }
  if (threads % kWarp != 0) return "Only whole warps are emulated.";
  return Device::Get().Launch(blocks, threads, shared_bytes, thread);
}

bool MeetBlock(bool flag, Site site) {
  Device::Get().Wait(Thread::kAtBlock, site, 0, flag);
  return Device::Get().block_flag();
}

const int* MeetWarp(unsigned mask, int value, Site site) {
  Device::Get().Wait(Thread::kAtWarp, site, mask, value);
  return Device::Get().warp_values();
}

}  // namespace seqops::emulator
