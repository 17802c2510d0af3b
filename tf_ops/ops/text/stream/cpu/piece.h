// The words that a chunk hands out, on their way to the op's outputs.

#ifndef TF_OPS_OPS_TEXT_STREAM_CPU_PIECE_H_
#define TF_OPS_OPS_TEXT_STREAM_CPU_PIECE_H_

#include <cstdint>

#include "tf_ops/ops/text/spell/cpu/transcript.h"

namespace seqops::text::stream {

// What a chunk gives, as ../op.h describes it.
struct Piece : spell::Transcript {
  spell::Codes partial_text;
  HostVector<int32_t> tokens;
  double score = 0, model_score = 0;
};

// Writes all outputs but the next state.
Status Deliver(const Call& call, const Piece& piece);

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_CPU_PIECE_H_
