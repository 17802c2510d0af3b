#include "tf_ops/ops/text/align/cpu/corridor.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/core/host/interruption.h"
#include "tf_ops/ops/text/align/cpu/anchors.h"

namespace seqops::text::align {
namespace {

// A frame has at most this many times the slack on either side of its middle.
constexpr int64_t kWidest = 4;

// Where a path may be after each frame. Places are counted in the frames that
// it takes to spell the text so far, so a path gains at most 1 in a frame.
struct Progress {
  HostVector<int32_t> least, most;
};

// Between two anchors a path may be anywhere. If that is much text, it is taken
// to keep pace with the tokens that were read.
Progress BetweenAnchors(const HostVector<Anchor>& anchors,
                        View<const UsedFrame> frames,
                        const HostVector<int32_t>& needed, int64_t widest) {
  const auto is_new = [&](int32_t frame) {
    return frame == 0 ||
           frames[frame].best_class != frames[frame - 1].best_class;
  };
  Progress progress;
  for (size_t i = 1; i < anchors.size(); ++i) {
    const Anchor from = anchors[i - 1], to = anchors[i];
    const int32_t low = needed[from.cursor], high = needed[to.cursor];
    const bool is_wide = to.cursor - from.cursor > widest;
    int64_t tokens = 1, done = 0;
    for (int32_t frame = from.frame; is_wide && frame < to.frame; ++frame)
      tokens += is_new(frame);
    for (int32_t frame = from.frame; frame < to.frame; ++frame) {
      done += is_new(frame);
      const int32_t paced = is_wide ? low + (high - low) * done / tokens : 0;
      progress.least.push_back(is_wide ? paced : low);
      progress.most.push_back(is_wide ? paced : high);
    }
  }
  return progress;
}

// Text that was never spoken has to take its frames from its neighbours. So a
// path may be ahead before it, and behind after it.
void MakeRoom(int32_t total, Progress& progress) {
  auto& [least, most] = progress;
  const int32_t frames = least.size();
  for (int32_t frame = 0, last = 0; frame < frames; ++frame) {
    least[frame] = last = std::min(least[frame], last + 1);
  }
  for (int32_t frame = frames - 1, next = total + 1; frame >= 0; --frame) {
    most[frame] = next = std::max(most[frame], next - 1);
  }
  for (int32_t frame = 0; frame < frames; ++frame) {
    const int32_t must = total - (frames - 1 - frame), can = frame + 1;
    least[frame] = std::clamp(least[frame], must, can);
    most[frame] = std::clamp(most[frame], must, can);
  }
}

HostVector<Viterbi::Band> CorridorOf(const Progress& progress,
                                     const HostVector<int32_t>& needed,
                                     int64_t slack) {
  const int64_t last_cursor = needed.size() - 1;
  // Progress never falls, so neither do these.
  int64_t first = 0, middle = 0, last = 0;
  const auto advance = [&](int64_t& cursor, int64_t goal) {
    while (cursor < last_cursor && needed[cursor] < goal) ++cursor;
  };
  HostVector<Viterbi::Band> corridor;
  for (size_t frame = 0; frame < progress.least.size(); ++frame) {
    const int64_t least = progress.least[frame], most = progress.most[frame];
    advance(first, least);
    advance(middle, (least + most) / 2);
    advance(last, most + 1);
    corridor.push_back(
        {int32_t(
             std::max({first - slack, middle - kWidest * slack, int64_t{0}})),
         int32_t(
             std::min({last + slack, middle + kWidest * slack, last_cursor}))});
  }
  return corridor;
}

}  // namespace

double AlignNearAnchors(Viterbi& viterbi, const Vocabulary& vocabulary,
                        int64_t slack) {
  const TidyText& text = viterbi.text();
  const View<const UsedFrame> frames = viterbi.frames();
  if (viterbi.IsSmall() || text.last_cursor() / kWidest <= slack)
    return viterbi.Align(INFINITY);
  const HostVector<int32_t> needed = viterbi.FramesNeeded();
  if (needed.back() > frames.size()) return INFINITY;

  HostVector<Anchor> anchors = FindAnchors(text, frames, vocabulary);
  anchors.insert(anchors.begin(), {0, 0});
  anchors.push_back({int32_t(frames.size()), text.last_cursor()});
  for (; slack < text.last_cursor(); slack *= kWidest) {
    Progress progress =
        BetweenAnchors(anchors, frames, needed, kWidest * slack);
    MakeRoom(needed.back(), progress);
    const double cost =
        viterbi.AlignWithin(ViewOf(CorridorOf(progress, needed, slack)));
    if (std::isfinite(cost) || IsInterrupted()) return cost;
  }
  return viterbi.Align(INFINITY);
}

}  // namespace seqops::text::align
