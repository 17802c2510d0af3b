#include "tf_ops/testing/emulator/stream.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "tf_ops/core/check.h"

namespace seqops::emulator {
namespace {

// There is little of it, so that a test fails if each call takes more.
alignas(4096) char pinned[4 * 4096];
std::atomic<size_t> pinned_bytes;

std::atomic<int64_t> calls_that_waited;

}  // namespace

std::string Stream::Queue(Kernel kernel, const bool* alarm) {
  if (has_waited_) return "it was queued after the host had waited.";
  if (capturing && alarm) return "a captured kernel was given pinned memory.";
  queue_.push_back({std::move(kernel), alarm});
  return "";
}

std::string Stream::WaitFor(int64_t position) {
  if (capturing) return "the host waited during a capture.";
  if (!std::exchange(has_waited_, true)) ++calls_that_waited;
  while (done_ < position) {
    if (!queue_.front().alarm && !alarmed_) {
      return "the host waited for more than the check.";
    }
    if (std::string error = RunNext(); !error.empty()) return error;
  }
  return "";
}

std::string Stream::Finish() {
  const auto is_check = [](const Entry& entry) { return entry.alarm; };
  std::string error = std::any_of(queue_.begin(), queue_.end(), is_check)
                          ? "The host did not wait for the check."
                          : "";
  while (error.empty() && !queue_.empty()) error = RunNext();
  queue_.clear();
  has_waited_ = alarmed_ = false;
  return error;
}

std::string Stream::RunNext() {
  const Entry entry = std::move(queue_.front());
  queue_.pop_front();
  ++done_;
  const std::string error = entry.kernel();
  alarmed_ |= entry.alarm && *entry.alarm;
  return error;
}

Stream* TheStream() {
  thread_local Stream stream;
  return &stream;
}

int64_t CallsThatWaited() { return calls_that_waited; }

void* AllocatePinned(size_t bytes) {
  const size_t first = pinned_bytes.fetch_add(bytes);
  SEQOPS_CHECK(first + bytes <= sizeof(pinned));
  return std::memset(pinned + first, true, bytes);
}

bool IsPinned(const void* address) {
  const auto number = [](const void* x) {
    return reinterpret_cast<uintptr_t>(x);
  };
  return number(address) - number(pinned) < sizeof(pinned);
}

}  // namespace seqops::emulator
