// Lets a small op state its work once for both devices. The work is a number of
// independent items, such as rows, and a team of threads does each item. On a
// GPU that is a team of cuda/team.cu.h, and on the CPU it is one thread. Beside
// what core/kernel.h asks for, the op's Problem has:
//
//   int64_t items() const;      How many items there are.
//   int64_t item_size() const;  About how many values one item touches.
//   template <typename Team>
//   SEQOPS_DEVICE void Compute(int64_t item) const;

#ifndef TF_OPS_OPS_ITEMWISE_TEAM_H_
#define TF_OPS_OPS_ITEMWISE_TEAM_H_

#include <cstdint>

// Marks code that calls a team. nvcc compiles it only for the GPU.
#ifdef __CUDACC__
#define SEQOPS_DEVICE __device__ __forceinline__
#else
#define SEQOPS_DEVICE inline
#endif

namespace seqops::itemwise {

// The team of one thread, on either device.
struct Alone {
  static constexpr int size() { return 1; }
  static constexpr int rank() { return 0; }
  template <typename T, typename Combine>
  static constexpr T Reduce(T value, Combine) {
    return value;
  }
  static constexpr bool Any(bool flag) { return flag; }
  static constexpr int Scan(int value, int& total) {
    return (total += value) - value;
  }
};

// Calls `visit(i)` for this thread's share of [0, count).
template <typename Team, typename Visit>
SEQOPS_DEVICE void Share(int64_t count, Visit visit) {
  for (int64_t i = Team::rank(); i < count; i += Team::size()) visit(i);
}

// Whether `holds(i)` for any i in [0, count). The whole team must call it.
template <typename Team, typename Holds>
SEQOPS_DEVICE bool AnyOf(int64_t count, Holds holds) {
  bool found = false;
  for (int64_t i = Team::rank(); i < count && !found; i += Team::size()) {
    found = holds(i);
  }
  return Team::Any(found);
}

}  // namespace seqops::itemwise

#endif  // TF_OPS_OPS_ITEMWISE_TEAM_H_
