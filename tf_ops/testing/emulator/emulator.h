// Runs CUDA kernels on the CPU, for tests. Each thread is a fibre, and
// barriers, shuffles and shared memory behave as on a GPU. Blocks run one at a
// time.
//
// A warp runs as far ahead of the others as its barriers let it, so a missing
// barrier changes the result under some schedule. The emulator says nothing
// about speed, nor about races between blocks that no order of blocks exposes.

#ifndef TF_OPS_TESTING_EMULATOR_EMULATOR_H_
#define TF_OPS_TESTING_EMULATOR_EMULATOR_H_

#include <cstdint>
#include <functional>
#include <string>

namespace seqops::emulator {

// The order in which blocks, warps and lanes run.
struct Schedule {
  enum Order { kForward, kReversed, kShuffled };

  Order order = kShuffled;
  uint32_t seed = 0;
  // Shared memory starts full of this.
  uint8_t poison = 0xff;
};

// Applies to later launches.
void SetSchedule(const Schedule& schedule);

// Runs `thread` for each thread of the grid, at once. Returns what went wrong,
// if the launch is beyond CUDA's limits or a barrier or shuffle is divergent.
std::string Launch(int64_t blocks, int threads, int shared_bytes,
                   const std::function<void()>& thread);

// The rest is for cuda_runtime.h, and only for a kernel's threads.

struct Index {
  unsigned x;
};

struct Position {
  Index thread, block, threads, blocks;
};

extern Position position;

// A place in the source. Threads that meet must have come to the same one.
struct Site {
  static Site Here(const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
    return {file, line};
  }

  const char* file;
  int line;
};

// Waits for the block, and returns whether any thread's flag is set.
bool MeetBlock(bool flag, Site site);

// Waits for the warp, and returns the values of its 32 lanes.
const int* MeetWarp(unsigned mask, int value, Site site);

}  // namespace seqops::emulator

#endif  // TF_OPS_TESTING_EMULATOR_EMULATOR_H_
