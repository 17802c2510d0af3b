// A stream for the length of one chunk.
//
// Its beam's first links spell the last word that it has handed out. That word
// and its frames stay, so that the next one is aligned as in the whole row.

#ifndef TF_OPS_OPS_TEXT_STREAM_CPU_STREAM_H_
#define TF_OPS_OPS_TEXT_STREAM_CPU_STREAM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tf_ops/ops/text/stream/cpu/held_frames.h"
#include "tf_ops/ops/text/stream/cpu/path_text.h"
#include "tf_ops/ops/text/stream/op.h"

namespace seqops::text::stream {

// What a chunk gives, as op.h describes it.
struct Piece {
  std::u32string final_text, partial_text;
  std::vector<std::u32string> words;
  HostVector<int32_t> starts, ends;
  HostVector<float> confidences;
  double score = 0;
};

Status BadState();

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
  // Hands out the words up to the link `end`.
  Status HandOut(Path path, int32_t end, Piece& piece);

  const Problem& problem_;
  const search::Settings& settings_;
  search::Beam beam_;
  HeldFrames frames_;
  // What has been handed out: the links, the last word's end, and the score.
  Cut done_;
  int32_t last_end_ = 0;
  double score_ = 0;
};

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_CPU_STREAM_H_
