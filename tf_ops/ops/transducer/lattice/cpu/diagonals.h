// How the CPU lays out a row's lattice. Diagonal n is the cells with t + u = n.
// Every arc leads to a later diagonal, so the cells of one do not depend on
// each other, and fill whole vectors. Only the cells that exist are stored, so
// a narrow lattice stays small whichever way it lies.

#ifndef TF_OPS_OPS_TRANSDUCER_LATTICE_CPU_DIAGONALS_H_
#define TF_OPS_OPS_TRANSDUCER_LATTICE_CPU_DIAGONALS_H_

#include <algorithm>
#include <cstdint>

#include "tf_ops/core/workspace.h"
#include "tf_ops/ops/transducer/lattice/op.h"
#include "tf_ops/simd/lanes.h"

namespace seqops::transducer::lattice {

class Diagonals {
 public:
  // `reach` is the most diagonals that an arc spans.
  Diagonals(int64_t frames, int64_t labels, int64_t reach)
      : frames_(frames),
        labels_(labels),
        stride_(WholeVectors<double>(std::min(frames, labels + 1)) +
                2 * simd::kMaxLanes),
        ring_(std::min(reach, end()) + 1) {}

  // The last diagonal, which holds only the paths' end.
  int64_t end() const { return frames_ + labels_; }
  // The lowest position on a diagonal, and its number of cells.
  int64_t First(int64_t n) const {
    return std::clamp<int64_t>(n - frames_ + 1, 0, labels_);
  }
  int64_t Size(int64_t n) const { return std::min(n, labels_) - First(n) + 1; }

  // Room for any diagonal, with a spare vector on each side.
  int64_t stride() const { return stride_; }
  // A sweep needs only the diagonals within reach, so those take turns in a
  // ring.
  int64_t ring_size() const { return ring_ * stride_; }
  // Where the first cell of a diagonal is in that ring.
  int64_t Start(int64_t n) const {
    return n % ring_ * stride_ + simd::kMaxLanes;
  }

 private:
  const int64_t frames_, labels_, stride_, ring_;
};

// An arc, for all cells of one diagonal.
struct Route {
  Arc arc;
  // Cell i of the diagonal leads to place `target + i` in the ring.
  int64_t target;
  // From the cells before this one, it would lead out of the lattice.
  int64_t first_cell;
};

// What one thread needs for a row.
struct RowScratch {
  RowScratch(const Problem& problem, Workspace& workspace) {
    const Grid& grid = problem.grid;
    const Diagonals largest(
        grid.time.bound, std::max<int64_t>(grid.positions.bound - 1, 0),
        problem.duration_count > 0 ? kLongestDuration + 1 : 2);
    const int64_t kept = problem.save_for_gradient ? largest.end() : 1;
    routes = workspace.Take<Route>(problem.arcs());
    terms = workspace.Take<double>(problem.arcs() * 2 * simd::kMaxLanes);
    scores = workspace.Take<double>(problem.columns() * largest.stride());
    mantissas = workspace.Take<double>(largest.ring_size());
    exponents = workspace.Take<double>(largest.ring_size());
    shares = workspace.Take<double>(kept * problem.arcs() * largest.stride());
  }

  View<Route> routes;
  View<double> terms;   // For each arc, a vector of extended floats.
  View<double> scores;  // [K][stride] Those of one diagonal.
  View<double> mantissas, exponents;  // The ring.
  View<double> shares;                // [diagonals][arcs][stride]
};

}  // namespace seqops::transducer::lattice

#endif  // TF_OPS_OPS_TRANSDUCER_LATTICE_CPU_DIAGONALS_H_
