// The rules of a search are written once for both devices. They take a team:
// the threads that work on one row together. On a GPU that is a team of
// cuda/team.cu.h, and on the CPU it is one thread. All of a team's threads make
// each call that takes it.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_TEAM_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_TEAM_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_ops/core/scalars.h"

namespace seqops::transducer::search {

struct OneThread {
  static constexpr int size() { return 1; }
  static constexpr int rank() { return 0; }

  // After this, each thread sees what the others have written.
  static void Sync() {}
  template <typename T, typename Combine>
  static T Reduce(T value, Combine) {
    return value;
  }
  static int Scan(int value, int& total) {
    return std::exchange(total, total + value);
  }

  // Copies `count` values, and fills the rest of `size` places with -1.
  static void CopyAndPad(const int32_t* from, int64_t count, int32_t* to,
                         int64_t size) {
    std::fill_n(std::copy_n(from, count, to), size - count, -1);
  }
};

// Shares the indices below `count` out among the threads.
template <typename Team, typename Visit>
SEQOPS_HOST_DEVICE void ForEach(Team team, int64_t count, Visit visit) {
  for (int64_t i = team.rank(); i < count; i += team.size()) visit(i);
}

}  // namespace seqops::transducer::search

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_TEAM_H_
