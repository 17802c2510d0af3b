#include "tf_ops/adapters/tensorflow_c/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>

namespace seqops::tensorflow_c {
namespace {

std::atomic<int> intra_op_setting{0};
std::atomic<int> in_use{0};

// A forked child may be given other processors.
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { in_use = 0; });

}  // namespace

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

int ThreadsOfAnOp() {
  if (in_use == 0) in_use = IntraOpThreads(intra_op_setting);
  return in_use;
}

}  // namespace seqops::tensorflow_c

void seqops_set_threads(int setting) {
  seqops::tensorflow_c::intra_op_setting = setting;
}
