#include "tf_ops/ops/text/align/cpu/anchors.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <unordered_map>

#include "tf_ops/core/hash.h"
#include "tf_ops/core/limits.h"

namespace seqops::text::align {
namespace {

// A run that both sides repeat is tried against this many of the text's copies
// on either side of the one in the same position.
constexpr int64_t kNearCopies = 8;
// An anchor counts only if the one so many further on or back keeps in step.
constexpr int64_t kSupport = 8;

// A side's letters without spaces and punctuation, and the place of each.
struct Letters {
  HostVector<int32_t> codes, places;
};
struct Match {
  int32_t read, written;  // Positions in the two sides.
};
using Runs = HostVector<std::pair<uint64_t, int32_t>>;

// Returns the hash and the position of each run of `size` letters, sorted.
Runs RunsOf(const Letters& letters, int64_t size) {
  Runs runs;
  for (int64_t i = 0; i + size <= int64_t(letters.codes.size()); ++i) {
    uint64_t hash = 0;
    for (int64_t j = i; j < i + size; ++j)
      hash = hash * kGoldenRatio + Mix(0, letters.codes[j]);
    runs.emplace_back(hash, i);
  }
  std::sort(runs.begin(), runs.end());
  return runs;
}

// Runs of this size hold about 32 bits, by the frequencies of the letters.
int64_t RunSize(const std::unordered_map<int32_t, int64_t>& counts,
                double total) {
  double chance = 0;  // That two letters are equal.
  for (const auto& [code, count] : counts) chance += 1.0 * count * count;
  return std::clamp(std::round(32 / std::log2(total * total / chance)), 3.0,
                    32.0);
}

HostVector<Match> MatchRuns(const Runs& read, const Runs& written) {
  HostVector<Match> matches;
  auto theirs = written.begin();
  for (auto ours = read.begin(); ours != read.end();) {
    const uint64_t hash = ours->first;
    const auto differs = [&](const auto& run) { return run.first != hash; };
    theirs = std::find_if(theirs, written.end(),
                          [&](const auto& run) { return run.first >= hash; });
    const int64_t count = std::find_if(ours, read.end(), differs) - ours;
    const int64_t copies =
        std::find_if(theirs, written.end(), differs) - theirs;
    for (int64_t i = 0; i < count; ++i, ++ours) {
      const int64_t middle = (2 * i + 1) * copies / (2 * count);
      const int64_t end = std::min(middle + kNearCopies + 1, copies);
      for (int64_t j = std::max<int64_t>(middle - kNearCopies, 0); j < end;
           ++j) {
        matches.push_back({ours->second, theirs[j].second});
      }
    }
  }
  return matches;
}

// Returns the longest chain of matches that goes forward on both sides.
HostVector<Match> LongestChain(HostVector<Match> matches) {
  std::sort(matches.begin(), matches.end(), [](Match a, Match b) {
    return a.read != b.read ? a.read < b.read : a.written > b.written;
  });
  // The chain of each length that ends earliest, and each match's forerunner.
  HostVector<int64_t> ends, before(matches.size());
  for (size_t i = 0; i < matches.size(); ++i) {
    const auto place = std::partition_point(
        ends.begin(), ends.end(),
        [&](int64_t end) { return matches[end].written < matches[i].written; });
    before[i] = place == ends.begin() ? -1 : place[-1];
    if (place == ends.end()) {
      ends.push_back(i);
    } else {
      *place = i;
    }
  }
  HostVector<Match> chain(ends.size());
  for (int64_t n = ends.size(), i = n ? ends.back() : -1; n-- > 0;
       i = before[i])
    chain[n] = matches[i];
  return chain;
}

bool KeepInStep(Match a, Match b) {
  const int32_t read = b.read - a.read, written = b.written - a.written;
  return read <= 16 * kSupport && std::abs(read - written) <= kSupport;
}

}  // namespace

HostVector<Anchor> FindAnchors(const TidyText& text,
                               View<const UsedFrame> frames,
                               const Vocabulary& vocabulary) {
  Letters written, read;
  std::unordered_map<int32_t, int64_t> counts;
  for (int32_t cursor = 0; cursor < text.last_cursor(); ++cursor) {
    if (text.IsSpace(cursor) || text.letters[cursor].is_optional) continue;
    written.codes.push_back(text.letters[cursor].code);
    written.places.push_back(cursor);
    ++counts[written.codes.back()];
  }
  if (counts.empty()) return {};
  for (int32_t frame = 0; frame < frames.size(); ++frame) {
    const int32_t token = frames[frame].best_class;
    if (frame > 0 && token == frames[frame - 1].best_class) continue;
    for (const Letter& letter : vocabulary.Piece(token)) {
      if (counts.count(letter.code) == 0) continue;
      if (read.codes.size() == kLargestIndex) throw std::bad_alloc();
      read.codes.push_back(letter.code);
      read.places.push_back(frame);
    }
  }
  const int64_t size = RunSize(counts, written.codes.size());
  const HostVector<Match> chain =
      LongestChain(MatchRuns(RunsOf(read, size), RunsOf(written, size)));
  HostVector<Anchor> anchors;
  for (int64_t i = 0, count = chain.size(); i < count; ++i) {
    if ((i >= kSupport && KeepInStep(chain[i - kSupport], chain[i])) ||
        (i + kSupport < count && KeepInStep(chain[i], chain[i + kSupport]))) {
      anchors.push_back({read.places[chain[i].read + size / 2],
                         written.places[chain[i].written + size / 2]});
    }
  }
  return anchors;
}

}  // namespace seqops::text::align
