// How the windows are chosen, on both devices. After ways().Find(), the steps
// come in the order below, and each is called for all of its items.

#ifndef TF_OPS_OPS_TRANSDUCER_WINDOWS_CHOICE_H_
#define TF_OPS_OPS_TRANSDUCER_WINDOWS_CHOICE_H_

#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/transducer/windows/stops.h"

namespace seqops::transducer::windows {

class Choice {
 public:
  Choice(const Problem& problem, Workspace& workspace)
      : problem_(problem),
        ways_(problem, workspace),
        starts_(workspace.Take<int64_t>(problem.frames()).data()),
        waiting_(
            workspace.Take<double>(jumps() * problem.grid.cells()).data()) {}
  Choice(const Problem& problem, int /*threads*/, Workspace& workspace)
      : Choice(problem, workspace) {}

  SEQOPS_HOST_DEVICE const Problem& problem() const { return problem_; }
  SEQOPS_HOST_DEVICE const Ways& ways() const { return ways_; }
  // Whether a blank may jump over a frame. Only then is CountWaiting needed.
  SEQOPS_HOST_DEVICE bool jumps() const { return problem_.duration_count > 0; }

  // Counts, after each frame, the paths that have reached u and not left it.
  SEQOPS_HOST_DEVICE void CountWaiting(int64_t row, int64_t u) const {
    double paths = u == 0;
    for (int64_t t = 0; problem_.grid.Uses(row, t, u); ++t) {
      const int64_t cell = problem_.grid.Cell(row, t, u);
      paths += Entering(cell, u) - Labels(cell);
      waiting_[cell] = paths;
    }
  }

  // Finds the start that has the most paths that leave the frame inside the
  // window, less those that enter the window from below.
  SEQOPS_HOST_DEVICE void FindBestStart(int64_t row, int64_t t) const {
    const Grid& grid = problem_.grid;
    if (grid.IsBad(row)) return;
    const int64_t last = LastStart(row), first = grid.Cell(row, t, 0);
    int64_t best = last;
    if (last > 0 && t < grid.FramesOf(row) - 1) {
      // Each gain is relative to the first window's.
      double leaving = 0, most = 0;
      best = 0;
      for (int64_t u = 1; u <= last; ++u) {
        leaving +=
            Leaving(first + u + problem_.size - 1) - Leaving(first + u - 1);
        const double gain = leaving - Entering(first + u, u);
        if (gain > most) most = gain, best = u;
      }
    }
    starts_[row * grid.time.bound + t] = best;
  }

  // A path never goes back, so no window starts after a later frame's best. It
  // may have to rise early, to get there by steps that a path can take. The
  // path that stops in the most frames has the most room for labels, so it sets
  // the pace.
  SEQOPS_HOST_DEVICE void ConnectStarts(int64_t row) const {
    const Grid& grid = problem_.grid;
    if (grid.IsBad(row)) return;
    Stops stops(ways_, grid.FramesOf(row));
    const int64_t hops = Greater(stops.count() - 1, 0);
    const int64_t step = LargestStep(LastStart(row), hops);
    int64_t* const starts = starts_ + row * grid.time.bound;
    // `needed` is where the first stop's window would have to start, for the
    // later frames' sake.
    int64_t lowest = LastStart(row), needed = lowest - step * hops;
    int64_t stops_left = stops.count();
    for (int64_t t = grid.time.bound - 1; t >= 0; --t) {
      lowest = Lesser(lowest, starts[t]);
      const int64_t start = Greater(lowest, needed + step * (stops_left - 1));
      stops_left -= stops.GoBackTo(t);
      const int64_t reach = step * Lesser(stops_left, hops);
      starts[t] = Lesser(start, reach);
      needed = Greater(needed, lowest - reach);
    }
  }

  SEQOPS_HOST_DEVICE void WriteWindow(int64_t row, int64_t t) const {
    const int64_t frame = row * problem_.grid.time.bound + t;
    const bool is_bad = problem_.grid.IsBad(row);
    for (int64_t s = 0; s < problem_.size; ++s) {
      problem_.windows[frame * problem_.size + s] =
          is_bad ? -1 : starts_[frame] + s;
    }
  }

 private:
  // Unlike std::min and std::max, these take values, as device code must.
  static constexpr int64_t Lesser(int64_t a, int64_t b) {
    return b < a ? b : a;
  }
  static constexpr int64_t Greater(int64_t a, int64_t b) {
    return a < b ? b : a;
  }

  SEQOPS_HOST_DEVICE double Labels(int64_t cell) const {
    return problem_.occupancy[cell * problem_.columns + kLabelColumn] /
           (1 + problem_.fast_emit);
  }
  SEQOPS_HOST_DEVICE double Entering(int64_t cell, int64_t u) const {
    return u == 0 ? 0 : Labels(cell - 1);
  }
  SEQOPS_HOST_DEVICE double Leaving(int64_t cell) const {
    return jumps() ? waiting_[cell]
                   : problem_.occupancy[cell * problem_.columns + kBlankColumn];
  }

  // That of the window which ends with the row's label.
  SEQOPS_HOST_DEVICE int64_t LastStart(int64_t row) const {
    return Greater(problem_.grid.LabelsOf(row) + 1 - problem_.size, 0);
  }

  // How far a window may rise in each of the `hops` that take it to `last`.
  SEQOPS_HOST_DEVICE int64_t LargestStep(int64_t last, int64_t hops) const {
    const bool each_label_hops =
        jumps() ? !ways_.hops().may_stay : problem_.modified;
    if (each_label_hops) return 1;
    // Windows that share a position let the blank through. With durations, a
    // row that needs more can also hop on a label.
    const int64_t step =
        Lesser(problem_.size - 1, problem_.grid.positions.bound);
    return step + (jumps() && step * hops < last);
  }

  Problem problem_;
  Ways ways_;
  int64_t* starts_;  // [B, T]
  double* waiting_;  // [B, T, V]
};

}  // namespace seqops::transducer::windows

#endif  // TF_OPS_OPS_TRANSDUCER_WINDOWS_CHOICE_H_
