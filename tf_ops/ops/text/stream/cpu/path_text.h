// The text of a path through a beam's links, and where it can be cut.

#ifndef TF_OPS_OPS_TEXT_STREAM_CPU_PATH_TEXT_H_
#define TF_OPS_OPS_TEXT_STREAM_CPU_PATH_TEXT_H_

#include <cstdint>
#include <string>

#include "tf_ops/ops/text/search/cpu/beam.h"

namespace seqops::text::stream {

using Path = View<const search::Beam::Link>;

// Both are numbers of links.
struct Cut {
  // The words up to here are whole, whatever follows.
  int32_t end;
  // Where the last of them begins.
  int32_t last_word;
};

// Returns the last cut that has a word more than the first `done` links, or
// else one at `done`.
Cut LastCut(const search::Settings& settings, Path path, int32_t done);

// Returns what the links from `first` on add to the text. A character that is
// not yet whole counts only if the text ends.
std::u32string TextFrom(const Vocabulary& vocabulary, Path path, int32_t first,
                        bool ends);

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_CPU_PATH_TEXT_H_
