// Refuses calls that cannot fit in the host's memory.

#ifndef TF_OPS_CORE_HOST_MEMORY_H_
#define TF_OPS_CORE_HOST_MEMORY_H_

#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#include "tf_ops/core/host/huge_pages.h"
#include "tf_ops/core/op.h"
#include "tf_ops/core/status.h"
#include "tf_ops/core/view.h"

namespace seqops {

// Refuses an output or a workspace that is larger than all the memory that this
// process may have. Linux may grant it, and then kill the process for using it.
Status CheckHostMemory(const Call& call, int64_t bytes);

bool FitsHostMemory(int64_t bytes);

// Memory whose size depends on values cannot come from a Workspace. Such code
// keeps it in HostVectors, and runs inside CatchExhaustion.
template <typename T>
struct HostAllocator {
  using value_type = T;

  HostAllocator() = default;
  template <typename Other>
  HostAllocator(const HostAllocator<Other>&) {}

  T* allocate(size_t count) {
    // A vector that grows holds its old memory too.
    if (!FitsHostMemory(2 * count * sizeof(T))) throw std::bad_alloc();
    T* const data = std::allocator<T>().allocate(count);
    // Each lookup in a large hash table would otherwise miss the TLB too.
    AdviseHugePages(data, count * sizeof(T));
    return data;
  }
  void deallocate(T* data, size_t count) {
    std::allocator<T>().deallocate(data, count);
  }

  bool operator==(const HostAllocator&) const { return true; }
  bool operator!=(const HostAllocator&) const { return false; }
};

template <typename T>
using HostVector = std::vector<T, HostAllocator<T>>;

template <typename T>
View<const T> ViewOf(const HostVector<T>& values) {
  return {values.data(), int64_t(values.size())};
}

// Returns the Status of `work()`, or an error that names the `job` if the
// memory runs out.
template <typename Work>
Status CatchExhaustion(const char* job, Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return Status::Exhausted(job,
                             " needs more memory than this process may have.");
  }
}

}  // namespace seqops

#endif  // TF_OPS_CORE_HOST_MEMORY_H_
