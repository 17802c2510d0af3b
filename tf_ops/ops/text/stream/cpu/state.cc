#include "tf_ops/ops/text/stream/cpu/state.h"

#include <algorithm>

#include "tf_ops/ops/text/spell/cpu/transcript.h"
#include "tf_ops/ops/text/stream/op.h"

namespace seqops::text::stream {
namespace {

// It is no byte, and so ends the hotwords. A new layout needs a new mark.
constexpr int32_t kMark = -3;
constexpr int64_t kChecksumCells = sizeof(uint64_t) / sizeof(int32_t);

}  // namespace

Status State::Read(View<const int32_t> cells, uint64_t fingerprint) {
  hotwords = cells.Slice(
      0, std::find(cells.begin(), cells.end(), kMark) - cells.begin());
  if (std::any_of(hotwords.begin(), hotwords.end(),
                  [](uint32_t byte) { return byte > 0xff; })) {
    return BadState();
  }
  if (hotwords.size() == cells.size()) return {};
  const int64_t end = cells.size() - kChecksumCells;
  if (end <= hotwords.size() ||
      search::CellReader(cells.From(end)).Get<uint64_t>() !=
          ChecksumOf(fingerprint, cells.Slice(0, end))) {
    return BadState();
  }
  body = cells.Slice(0, end).From(hotwords.size() + 1);
  return {};
}

Status State::Deliver(const Call& call, uint64_t fingerprint) const {
  search::CellWriter next;
  if (body)
    next.cells().reserve(hotwords.size() + 1 + body->size() + kChecksumCells);
  next.PutAll(hotwords);
  if (body) {
    next.Put(kMark);
    next.PutAll(*body);
    next.Put(ChecksumOf(fingerprint, ViewOf(next.cells())));
  }
  return spell::Deliver(call, kNextState, next.cells());
}

Status BadState() {
  return Status::Invalid(
      "state is not one that this decoder's start or advance gave.");
}

}  // namespace seqops::text::stream
