#include "tf_ops/adapters/threads/openmp_threads.h"

#include <atomic>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace seqops {
namespace {

std::vector<unsigned> team_sizes;

// Does what GOMP_parallel does.
void RunTeam(void (*run)(void*), void* data, unsigned threads, unsigned) {
  team_sizes.push_back(threads);
  std::vector<std::thread> others;
  for (unsigned i = 1; i < threads; ++i) others.emplace_back(run, data);
  run(data);
  for (std::thread& other : others) other.join();
}

// The first tasks wait for each other, so this hangs unless they run at once.
TEST(OpenMpThreadsTest, AJobTakesTheWholeTeamOnceUnlessOneThreadWillDo) {
  OpenMpThreads pool(RunTeam, 5);
  for (const int workers : {1, 3, 5}) {
    std::atomic<int> started{0};
    ParallelFor(pool, workers, 20, [&](int64_t, int worker) {
      EXPECT_LT(worker, workers);
      for (++started; started < workers;) std::this_thread::yield();
    });
    EXPECT_EQ(started, 20);
  }
  EXPECT_EQ(team_sizes, (std::vector<unsigned>{5, 5}));
}

}  // namespace
}  // namespace seqops
