#include "tf_ops/adapters/threads/own_threads.h"

#include <atomic>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace seqops {
namespace {

// Each task waits for all the others, so this hangs unless they run at once.
// The sizes grow, since any thread that was started may take a task.
TEST(OwnThreadsTest, AllThreadsWorkAtOnceAndAreUsedAgain) {
  for (const int size : {1, 2, 5}) {
    OwnThreads pool(size);
    std::mutex mutex;
    std::set<std::thread::id> threads;
    for (int round = 0; round < 20; ++round) {
      std::atomic<int> started{0};
      ParallelFor(pool, size, size, [&](int64_t, int) {
        for (++started; started < size;) std::this_thread::yield();
        std::lock_guard<std::mutex> lock(mutex);
        threads.insert(std::this_thread::get_id());
      });
    }
    EXPECT_EQ(int(threads.size()), size);
  }
}

TEST(OwnThreadsTest, ManyCallersShareIt) {
  OwnThreads pool(3);
  std::atomic<int64_t> sum{0};
  std::vector<std::thread> callers;
  for (int i = 0; i < 6; ++i) {
    callers.emplace_back([&] {
      for (int round = 0; round < 200; ++round) {
        ParallelFor(pool, 3, 10, [&](int64_t index, int) { sum += index; });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(sum, 6 * 200 * 45);
}

}  // namespace
}  // namespace seqops
