// How a C function reports a failure, as interface.h describes.

#ifndef TF_OPS_ADAPTERS_C_API_OUTCOME_H_
#define TF_OPS_ADAPTERS_C_API_OUTCOME_H_

#include <cstring>
#include <string>

#include "tf_ops/core/check.h"
#include "tf_ops/core/host/interruption.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/status.h"

namespace seqops {

// Returns a copy for seqops_free.
inline char* ForTheCaller(const std::string& text) {
  char* const copy = strdup(text.c_str());
  SEQOPS_CHECK(copy != nullptr);
  return copy;
}

// Runs `work`, which returns a Status.
template <typename Work>
char* OutcomeOf(const char* job, Work work) {
  const Status status = CatchExhaustion(job, work);
  if (status.ok()) return nullptr;
  if (IsInterrupted())
    return ForTheCaller(Concat("InterruptedError ", job, " was interrupted."));
  switch (status.kind()) {
    case Status::Kind::kInvalid:
      return ForTheCaller("ValueError " + status.message());
    case Status::Kind::kExhausted:
      return ForTheCaller("MemoryError " + status.message());
    default:
      return ForTheCaller("RuntimeError " + status.message());
  }
}

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_C_API_OUTCOME_H_
