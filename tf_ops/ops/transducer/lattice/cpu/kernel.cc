// The lattice on the CPU, in two sweeps over its diagonals.
//
// Going back, each cell gets the weight of all paths from it to the end, as an
// extended float, and each arc gets its share of that weight. So a score is
// read once, and takes one exponential.
//
// Going forward, a mass of 1 flows from the first cell, and splits by the
// shares. What flows through an arc is its occupancy. That needs only plain
// doubles, and most cells get so little that they are skipped.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/transducer/lattice/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/lattice/cpu/kernel.h"
#include "tf_ops/simd/extended-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::transducer::lattice::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Without durations, the compiler knows the numbers of arcs and columns.
template <bool kDurations>
class RowLattice {
 public:
  RowLattice(const Problem& problem, int64_t row, const RowScratch& scratch)
      : problem_(problem),
        scratch_(scratch),
        row_(row),
        frames_(problem.grid.FramesOf(row)),
        diagonals_(frames_, problem.grid.LabelsOf(row), Reach(problem)) {}

  // Returns the loss, which is NaN if a score is NaN or +inf.
  HWY_INLINE double SweepBack() {
    const int64_t end = diagonals_.end();
    if (frames_ == 0) return end == 0 ? 0 : INFINITY;
    StoreWeights({hn::Set(dd, 1), hn::Zero(dd)}, diagonals_.Start(end));
    Fence(end);
    for (int64_t n = end - 1; n >= 0; --n) {
      if (!GatherScores(n)) return NAN;
      FindRoutes(n);
      WeighDiagonal(n);
      Fence(n);
    }
    const int64_t start = diagonals_.Start(0);
    return -(std::log(scratch_.mantissas[start]) +
             scratch_.exponents[start] * M_LN2);
  }

  // Writes the occupancy of the cells that any mass reaches.
  HWY_INLINE void SweepForward() {
    const View<double> masses =
        scratch_.mantissas.Slice(0, diagonals_.ring_size());
    std::fill(masses.begin(), masses.end(), 0.0);
    masses[diagonals_.Start(0)] = 1;
    const int64_t stride = diagonals_.stride(), step = StepOnDiagonal();
    const double of_labels = 1 + problem_.fast_emit;
    for (int64_t n = 0; n < diagonals_.end(); ++n) {
      FindRoutes(n);
      const int64_t start = diagonals_.Start(n), size = diagonals_.Size(n);
      const View<double> shares = SharesOf(n);
      float* const first = problem_.occupancy + FirstScoreOf(n);
      for (int64_t i = 0; i < size; ++i) {
        const double mass = std::exchange(masses[start + i], 0);
        if (mass < kNegligibleOccupancy) continue;
        const auto flow = [&](int a) {
          const double part = mass * shares[a * stride + i];
          if (part > 0) masses[scratch_.routes[a].target + i] += part;
          return part;
        };
        float* occupancy = first + i * step;
        double blanks = 0, labels = 0;
        for (int a = 0; a < arcs(); a += 2) {
          const double blank = flow(a), label = flow(a + 1);
          blanks += blank, labels += label;
          if (kDurations) occupancy[kFirstDuration + a / 2] = blank + label;
        }
        occupancy[kBlankColumn] = blanks;
        occupancy[kLabelColumn] = labels * of_labels;
      }
    }
  }

 private:
  static int64_t Reach(const Problem& problem) {
    int64_t frames = 1;
    for (int a = 0; a < problem.arcs(); ++a)
      frames = std::max(frames, problem.ArcAt(a).frames);
    return frames + 1;
  }

  HWY_INLINE int arcs() const { return kDurations ? problem_.arcs() : 2; }
  HWY_INLINE int64_t columns() const {
    return kDurations ? problem_.columns() : kFirstDuration;
  }

  // These two walk along a diagonal in the [B, T, V, K] arrays.
  HWY_INLINE int64_t FirstScoreOf(int64_t n) const {
    const int64_t u = diagonals_.First(n);
    return problem_.grid.Cell(row_, n - u, u) * columns();
  }
  HWY_INLINE int64_t StepOnDiagonal() const {
    return (1 - problem_.grid.positions.bound) * columns();
  }

  HWY_INLINE View<double> SharesOf(int64_t n) const {
    const int64_t size = arcs() * diagonals_.stride();
    return scratch_.shares.Slice(problem_.save_for_gradient ? n * size : 0,
                                 size);
  }

  HWY_INLINE Extended LoadWeights(int64_t place) const {
    return {hn::LoadU(dd, scratch_.mantissas.At(place, kDoubleLanes)),
            hn::LoadU(dd, scratch_.exponents.At(place, kDoubleLanes))};
  }
  HWY_INLINE void StoreWeights(Extended weights, int64_t place) const {
    hn::StoreU(weights.mantissa, dd,
               scratch_.mantissas.At(place, kDoubleLanes));
    hn::StoreU(weights.exponent, dd,
               scratch_.exponents.At(place, kDoubleLanes));
  }

  // Puts impossible cells on both sides of a diagonal, for the vectors that
  // stick out of it.
  HWY_INLINE void Fence(int64_t n) const {
    StoreWeights(Impossible(), diagonals_.Start(n) - kDoubleLanes);
    StoreWeights(Impossible(), diagonals_.Start(n) + diagonals_.Size(n));
  }

  // Copies a diagonal's scores into a run for each column. Returns whether all
  // are valid.
  HWY_INLINE bool GatherScores(int64_t n) const {
    const int64_t size = diagonals_.Size(n), stride = diagonals_.stride(),
                  step = StepOnDiagonal();
    const double* first = problem_.scores + FirstScoreOf(n);
    bool valid = true;
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t k = 0; k < columns(); ++k) {
        const double score = first[i * step + k];
        scratch_.scores[k * stride + i] = score;
        valid &= score < INFINITY;
      }
    }
    for (int64_t k = 0; k < columns(); ++k) {
      hn::StoreU(hn::Zero(dd), dd,
                 scratch_.scores.At(k * stride + size, kDoubleLanes));
    }
    return valid;
  }

  HWY_INLINE void FindRoutes(int64_t n) const {
    for (int a = 0; a < arcs(); ++a) {
      const Arc arc = problem_.ArcAt(a);
      const int64_t to = n + arc.frames + arc.positions;
      const int64_t last = diagonals_.end() - !problem_.MayEndPath(arc);
      if (!Problem::Exists(arc) || to > last) {
        scratch_.routes[a] = {arc, 0, kMostElements};
        continue;
      }
      const int64_t shift =
          diagonals_.First(n) + arc.positions - diagonals_.First(to);
      scratch_.routes[a] = {arc, diagonals_.Start(to) + shift, -shift};
    }
  }

  // The weight of the paths that leave a vector of cells by one route.
  HWY_INLINE Extended Term(const Route& route, int64_t i, Doubles bonus) const {
    if (i + kDoubleLanes <= route.first_cell) return Impossible();
    const auto column = [&](int k) HWY_ATTR {
      return hn::Load(
          dd, scratch_.scores.At(k * diagonals_.stride() + i, kDoubleLanes));
    };
    Doubles score = column(route.arc.token_column());
    if (kDurations) score = hn::Add(score, column(route.arc.duration_column));
    const auto possible = hn::Gt(score, hn::Set(dd, kImpossibleScore));
    score = hn::Min(hn::Add(score, bonus), hn::Set(dd, -kImpossibleScore));
    return Select(possible,
                  Product(ExtendedExp(score), LoadWeights(route.target + i)),
                  Impossible());
  }

  HWY_INLINE void WeighDiagonal(int64_t n) const {
    const int64_t start = diagonals_.Start(n), size = diagonals_.Size(n),
                  stride = diagonals_.stride();
    const View<double> shares = SharesOf(n);
    const Doubles of_blank = hn::Set(dd, -problem_.sigma);
    const Doubles penalty = hn::Set(dd, problem_.delay_penalty);
    // Each cell of a diagonal is one frame earlier than the one before it.
    const Doubles of_first_label =
        hn::Set(dd, problem_.Earliness(n - diagonals_.First(n), frames_) -
                        problem_.sigma);
    StoredExtended pair[2];
    StoredExtended* terms =
        kDurations
            ? scratch_.terms.template AsMatrix<StoredExtended>(1, arcs())[0]
                  .data()
            : pair;
    for (int64_t i = 0; i < size; i += kDoubleLanes) {
      const Doubles of_label = hn::MulAdd(
          hn::Add(hn::Iota(dd, 0), hn::Set(dd, i)), penalty, of_first_label);
      Doubles top = Impossible().exponent;
      for (int a = 0; a < arcs(); a += 2) {
        const Extended blank = Term(scratch_.routes[a], i, of_blank);
        const Extended label = Term(scratch_.routes[a + 1], i, of_label);
        top = hn::Max(top, hn::Max(blank.exponent, label.exponent));
        Store(blank, terms[a]);
        Store(label, terms[a + 1]);
      }
      Doubles sum = hn::Zero(dd);
      for (int a = 0; a < arcs(); ++a) {
        const Extended term = Load(terms[a]);
        const Doubles scaled =
            Scale(term.mantissa, hn::Sub(term.exponent, top));
        Store(scaled, terms[a].mantissa);
        sum = hn::Add(sum, scaled);
      }
      StoreWeights(Normalize({sum, top}), start + i);
      const Doubles inverse =
          hn::Div(hn::Set(dd, 1), hn::Max(sum, hn::Set(dd, DBL_MIN)));
      for (int a = 0; a < arcs(); ++a) {
        hn::Store(hn::Mul(Load(terms[a].mantissa), inverse), dd,
                  shares.At(a * stride + i, kDoubleLanes));
      }
    }
  }

  // Copies, so that the compiler knows that no store changes them.
  const Problem problem_;
  const RowScratch scratch_;
  const int64_t row_, frames_;
  const Diagonals diagonals_;
};

template <bool kDurations>
HWY_FLATTEN void SolveRow(const Problem& problem, int64_t row,
                          const RowScratch& scratch) {
  RowLattice<kDurations> lattice(problem, row, scratch);
  const double loss = lattice.SweepBack();
  problem.loss[row] = problem.Reported(loss);
  if (!problem.save_for_gradient) return;

  const Grid& grid = problem.grid;
  const auto at = [&](int64_t t, int64_t u) {
    return problem.occupancy + grid.Cell(row, t, u) * problem.columns();
  };
  std::fill(at(0, 0), at(grid.time.bound, 0), 0.0f);
  if (loss <= kLargestLoss) lattice.SweepForward();
  for (int64_t t = 0; std::isnan(loss) && t < grid.FramesOf(row); ++t) {
    std::fill(at(t, 0), at(t, grid.LabelsOf(row) + 1), NAN);
  }
}

}  // namespace seqops::transducer::lattice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::transducer::lattice {

void Compute(const Problem& problem, Scratch& scratch, ThreadPool& pool) {
  const auto solve = problem.duration_count > 0
                         ? SEQOPS_DISPATCH(SolveRow<true>)
                         : SEQOPS_DISPATCH(SolveRow<false>);
  const Grid& grid = problem.grid;
  scratch.rows.Run(
      pool,
      [&](int64_t row) {
        return grid.FramesOf(row) * (grid.LabelsOf(row) + 1);
      },
      [&](int64_t row, const RowScratch& own) { solve(problem, row, own); });
}

namespace {

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  Scratch scratch(problem, pool.size(), workspace);
  Compute(problem, scratch, pool);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::lattice
#endif  // HWY_ONCE
