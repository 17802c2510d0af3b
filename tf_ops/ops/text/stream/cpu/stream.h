// A stream for the length of one chunk.
//
// Its beam's first links spell the last word that it has handed out. That word
// and its frames stay, so that the next one is aligned as in the whole row.

#ifndef TF_OPS_OPS_TEXT_STREAM_CPU_STREAM_H_
#define TF_OPS_OPS_TEXT_STREAM_CPU_STREAM_H_

#include <cstdint>

#include "tf_ops/ops/text/stream/cpu/cuts.h"
#include "tf_ops/ops/text/stream/cpu/held_frames.h"
#include "tf_ops/ops/text/stream/cpu/piece.h"
#include "tf_ops/ops/text/stream/cpu/state.h"
#include "tf_ops/ops/text/stream/op.h"

namespace seqops::text::stream {

class Stream {
 public:
  // The settings have the stream's hotwords.
  Stream(const Problem& problem, const search::Settings& settings);

  void Load(search::CellReader& cells);
  void Save(search::CellWriter& cells) const;

  Status AddFrames();
  // Hands out the words that have become final.
  Status Take(Piece& piece);
  // Hands out all that is left.
  Status Finish(Piece& piece);

 private:
  // Hands out the text of the tokens up to `end`, with its words.
  Status HandOut(View<const int32_t> tokens, int32_t end, bool ends,
                 Piece& piece);
  Status AddWords(View<const int32_t> tokens, int32_t end, Piece& piece);

  const Problem& problem_;
  const search::Settings& settings_;
  search::Beam beam_;
  HeldFrames frames_;
  // What has been handed out: the links, the last word's end, and the scores.
  Cut done_;
  int32_t last_end_ = 0;
  double score_ = 0, model_score_ = 0;
};

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_CPU_STREAM_H_
