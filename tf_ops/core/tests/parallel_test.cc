#include "tf_ops/core/host/parallel.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops {
namespace {

TEST(ParallelForRanges, CoversEachIndexOnceWithAWorkerToItself) {
  for (const int64_t count : {0, 1, 5, 1000, 100003}) {
    testing::Threads pool(7);
    std::vector<int> visits(count);
    std::atomic<int> busy[7] = {};
    ParallelForRanges(pool, 7, count,
                      [&](int64_t begin, int64_t end, int worker) {
                        EXPECT_EQ(busy[worker]++, 0);
                        for (int64_t i = begin; i < end; ++i) ++visits[i];
                        --busy[worker];
                      });
    EXPECT_EQ(visits, std::vector<int>(count, 1));
  }
}

TEST(ParallelFor, RunsTasksAtTheSameTime) {
  testing::Threads pool(3);
  std::atomic<int> started = 0;
  ParallelFor(pool, 3, 3, [&](int64_t, int) {
    for (++started; started < 3;) std::this_thread::yield();
  });
  EXPECT_EQ(started, 3);
}

TEST(ParallelFor, FinishesOnAPoolThatIsBusy) {
  struct BusyPool : ThreadPool {
    int size() const override { return 4; }
    void Schedule(std::function<void()> work) override {
      queue.push_back(work);
    }
    bool ExpectsCallerToSleep() const override { return expects_sleep; }
    std::vector<std::function<void()>> queue;
    bool expects_sleep;
  };
  for (const Caller caller : {Caller::kWorks, Caller::kMaySleep}) {
    for (const bool expects_sleep : {false, true}) {
      BusyPool pool;
      pool.expects_sleep = expects_sleep;
      int runs = 0;
      const auto task = [&](int64_t, int) { ++runs; };
      ParallelFor(pool, 4, 10, task, caller);
      EXPECT_EQ(runs, 10);
      const bool slept = caller == Caller::kMaySleep && expects_sleep;
      EXPECT_EQ(pool.queue.size(), slept ? 4u : 3u);
      for (const auto& late : pool.queue) late();
      EXPECT_EQ(runs, 10);
    }
  }
}

// The longer jobs outlast the caller's sleep, so it wakes to find the work
// taken.
TEST(ParallelFor, ACallerThatSleptIsNoExtraWorker) {
  struct Pool : testing::Threads {
    using Threads::Threads;
    bool ExpectsCallerToSleep() const override { return true; }
  };
  for (const int microseconds : {0, 100, 300, 2000}) {
    Pool pool(3);
    std::vector<int> visits(20);
    std::atomic<int> busy[3] = {};
    const auto task = [&](int64_t i, int worker) {
      ASSERT_LT(worker, 3);
      EXPECT_EQ(busy[worker]++, 0);
      std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
      ++visits[i];
      --busy[worker];
    };
    ParallelFor(pool, 3, visits.size(), task, Caller::kMaySleep);
    EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
  }
}

TEST(ParallelFor, FlushesDenormalsOnlyInsideTasks) {
  testing::Threads pool(2);
  volatile float smallest_normal = 0x1p-126f;
  ParallelFor(pool, 2, 8,
              [&](int64_t, int) { EXPECT_EQ(smallest_normal / 2, 0); });
  EXPECT_GT(smallest_normal / 2, 0);
}

}  // namespace
}  // namespace seqops
