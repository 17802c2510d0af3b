// What Python's tests need to use the emulator's stream through the C
// interface.

#include <cstdint>

#include "tf_ops/core/export.h"
#include "tf_ops/testing/emulator/stream.h"

using seqops::emulator::TheStream;

SEQOPS_EXPORT void* seqops_emulator_stream(bool capturing) {
  TheStream()->capturing = capturing;
  return TheStream();
}

// Returns whether nothing went wrong.
SEQOPS_EXPORT int seqops_emulator_finish() {
  return TheStream()->Finish().empty();
}

SEQOPS_EXPORT int64_t seqops_emulator_calls_that_waited() {
  return seqops::emulator::CallsThatWaited();
}
