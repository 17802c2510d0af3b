// A search that is given its frames in chunks, and says after each what it has
// read so far.

#ifndef TF_OPS_OPS_TEXT_SEARCH_CPU_STREAM_H_
#define TF_OPS_OPS_TEXT_SEARCH_CPU_STREAM_H_

#include <cstdint>

#include "tf_ops/ops/text/search/cpu/beam.h"

namespace seqops::text::search {

class Stream {
 public:
  // The best text is now its first `kept` letters as they were, and then
  // `added`. It may end with a space.
  struct Change {
    int64_t kept;
    View<const int32_t> added;
  };

  // The settings' tables must last as long as the stream.
  Stream(const Settings& settings, int32_t blank);

  // Adds the one row of `chunk`. The time does not depend on earlier chunks,
  // only on how much of the text changes.
  Status Feed(const ctc::FrameProblem& chunk, Change* change);

 private:
  // A token of the best text, and the size of the text before it.
  struct Spelt {
    int32_t link;
    int64_t offset;
  };

  const Vocabulary vocabulary_;
  Beam beam_;
  HostVector<Spelt> spelt_;
  HostVector<int32_t> text_;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_CPU_STREAM_H_
