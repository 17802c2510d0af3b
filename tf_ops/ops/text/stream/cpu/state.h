// The frame around a stream's state. A fresh state is only a list of hotwords.
// After a chunk, a mark follows that, then the body, and then a checksum.

#ifndef TF_OPS_OPS_TEXT_STREAM_CPU_STATE_H_
#define TF_OPS_OPS_TEXT_STREAM_CPU_STATE_H_

#include <cstdint>
#include <optional>

#include "tf_ops/core/op.h"
#include "tf_ops/ops/text/search/cpu/cells.h"

namespace seqops::text::stream {

struct State {
  // Refuses cells that were not written with this fingerprint.
  Status Read(View<const int32_t> cells, uint64_t fingerprint);
  // Writes the output next_state.
  Status Deliver(const Call& call, uint64_t fingerprint) const;

  View<const int32_t> hotwords;
  std::optional<View<const int32_t>> body;
};

Status BadState();

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_CPU_STATE_H_
