// The simple loss's scores and their gradient, for both devices. A Team is the
// threads that share one step's classes, as in cuda/team.cu.h.

#ifndef TF_OPS_OPS_TRANSDUCER_SIMPLE_FORMULAS_H_
#define TF_OPS_OPS_TRANSDUCER_SIMPLE_FORMULAS_H_

#include <cmath>
#include <cstdint>

#include "tf_ops/ops/itemwise/team.h"
#include "tf_ops/ops/transducer/simple/op.h"

namespace seqops::transducer::simple {

using itemwise::Alone;

template <typename Team>
SEQOPS_HOST_DEVICE double Total(double own) {
  return Team::Reduce(own, [](double a, double b) { return a + b; });
}

// Each column belongs to one thread, so none has to wait for another's writes.
template <typename Team>
SEQOPS_HOST_DEVICE bool Owns(int64_t c) {
  return c % Team::size() == Team::rank();
}
template <typename Team, typename Visit>
SEQOPS_HOST_DEVICE void ForOwnColumns(Head head, Visit visit) {
  int64_t c = head.begin - head.begin % Team::size() + Team::rank();
  if (c < head.begin) c += Team::size();
  for (; c < head.end; c += Team::size()) visit(c);
}

SEQOPS_HOST_DEVICE inline double LogProbability(double logit, Normalizer of) {
  return scores::Problem::Score(logit, of.max, of.log_sum);
}

// The logits of one cell.
template <typename T>
struct Joined {
  SEQOPS_HOST_DEVICE Joined(const Sum& sum, int64_t frame, int64_t position)
      : of_frame(sum.encoder.Cell<T>(frame)),
        of_position(sum.predictor.Cell<T>(position)) {}

  SEQOPS_HOST_DEVICE double operator[](int64_t c) const {
    return double{ToFloat(of_frame[c])} + ToFloat(of_position[c]);
  }

  template <typename Team>
  SEQOPS_HOST_DEVICE Normalizer Normalize(Head head) const {
    double max = -INFINITY, sum = 0;
    // Until the end, +inf stands for NaN too.
    ForOwnColumns<Team>(head, [&](int64_t c) {
      max = (*this)[c] < INFINITY ? fmax(max, (*this)[c]) : INFINITY;
    });
    max = Team::Reduce(max, [](double a, double b) { return fmax(a, b); });
    if (fabs(max) == INFINITY) return {max > 0 ? NAN : max, 0};
    ForOwnColumns<Team>(head, [&](int64_t c) { sum += exp((*this)[c] - max); });
    return {max, log(Total<Team>(sum))};
  }

  const T *of_frame, *of_position;
};

// A sum of products below this may have lost some of them to underflow.
inline constexpr double kLeastExactSum = 1e-280;

// Scores position `u` of one of the [B * T] frames, which lies in `row`.
template <typename T>
SEQOPS_HOST_DEVICE void ScoreCell(const score::Problem& problem, int64_t row,
                                  int64_t frame, int64_t u) {
  const Grid& grid = problem.grid;
  const int64_t cell = frame * grid.positions.bound + u;
  const int64_t position = row * grid.positions.bound + u;
  const int64_t columns = problem.encoder.columns();
  double* const scores = problem.scores + cell * columns;
  problem.inverse_sums[cell] = 0;
  for (int64_t k = 0; k < columns; ++k) scores[k] = kImpossibleScore;
  if (!grid.Uses(row, frame - row * grid.time.bound, u)) return;

  const Normalizers own = problem.of_positions[position];
  const double max_of_frame = problem.of_frames[frame].classes.max;
  if (max_of_frame == INFINITY || own.classes.max == INFINITY) {
    scores[kBlankColumn] = INFINITY;
    return;
  }
  const Joined<T> logits(problem, frame, position);
  const auto score = [&](int64_t c, Normalizer joint, Normalizer alone) {
    const double value = LogProbability(logits[c], joint);
    if (problem.scale == 0 || !(value > kImpossibleScore)) return value;
    return (1 - problem.scale) * value +
           problem.scale *
               LogProbability(ToFloat(logits.of_position[c]), alone);
  };
  const double sum = problem.sums[cell];
  const bool is_served = sum >= kLeastExactSum;
  if (is_served) problem.inverse_sums[cell] = 1 / sum;
  const Normalizer of_classes =
      is_served ? Normalizer{max_of_frame + own.classes.max, log(sum)}
                : logits.template Normalize<Alone>(problem.classes());
  if (problem.encoder.classes > 0)
    scores[kBlankColumn] =
        score(problem.encoder.blank, of_classes, own.classes);
  if (const int64_t target = problem.TargetOf(position); target >= 0)
    scores[kLabelColumn] = score(target, of_classes, own.classes);
  if (columns == kFirstDuration) return;
  const Head head = problem.durations();
  const Normalizer of_durations = logits.template Normalize<Alone>(head);
  for (int64_t c = head.begin; c < head.end; ++c) {
    scores[kFirstDuration + c - head.begin] =
        score(c, of_durations, own.durations);
  }
}

// Writes the gradient of one frame or position, which sums over its cells. The
// derivative of a log-probability is its own class, less the softmax.
template <typename T, typename Team>
class StepGradient {
 public:
  SEQOPS_HOST_DEVICE StepGradient(const grad::Problem& problem, int64_t step)
      : problem_(problem) {
    const Grid& grid = problem.grid;
    const int64_t time = grid.time.bound, positions = grid.positions.bound;
    is_frame_ = step < grid.batch * time;
    step_ = is_frame_ ? step : step - grid.batch * time;
    row_ = step_ / (is_frame_ ? time : positions);
    const bool is_used = is_frame_ ? grid.Uses(row_, step_ % time, 0)
                                   : grid.Uses(row_, 0, step_ % positions);
    if (is_used)
      cells_ = is_frame_ ? grid.LabelsOf(row_) + 1 : grid.FramesOf(row_);
    const int64_t first = step_ * problem.encoder.width();
    const grad::Side side = is_frame_ ? problem.frames : problem.positions;
    exps_ = side.exps + first;
    products_ = side.products + first;
    gradient_ = side.gradient + first;
  }

  SEQOPS_HOST_DEVICE void Write() const {
    double blanks = 0, labels = 0, unserved = 0;
    for (int64_t i = Team::rank(); i < cells_; i += Team::size()) {
      blanks += GradsOf(i)[kBlankColumn];
      labels += GradsOf(i)[kLabelColumn];
      unserved += IsUnserved(i);
    }
    blanks = Total<Team>(blanks), labels = Total<Team>(labels);
    WriteFromProducts(blanks + labels);
    if (cells_ == 0) return;
    AddToClass(problem_.encoder.blank, blanks);
    if (!is_frame_) AddToClass(problem_.TargetOf(step_), labels);
    for (int64_t u = 0; is_frame_ && u < cells_; ++u) {
      AddToClass(problem_.TargetOf(PositionOf(u)), GradsOf(u)[kLabelColumn]);
    }
    if (Total<Team>(unserved) > 0) AddUnserved();
    if (problem_.encoder.durations > 0) AddDurations();
  }

 private:
  SEQOPS_HOST_DEVICE int64_t FrameOf(int64_t i) const {
    return is_frame_ ? step_ : row_ * problem_.grid.time.bound + i;
  }
  SEQOPS_HOST_DEVICE int64_t PositionOf(int64_t i) const {
    return is_frame_ ? row_ * problem_.grid.positions.bound + i : step_;
  }
  SEQOPS_HOST_DEVICE int64_t CellOf(int64_t i) const {
    return (FrameOf(i) - row_) * problem_.grid.positions.bound + PositionOf(i);
  }
  SEQOPS_HOST_DEVICE const double* GradsOf(int64_t i) const {
    return problem_.grad_scores + CellOf(i) * problem_.encoder.columns();
  }
  SEQOPS_HOST_DEVICE double OfClasses(int64_t i) const {
    return GradsOf(i)[kBlankColumn] + GradsOf(i)[kLabelColumn];
  }
  SEQOPS_HOST_DEVICE bool IsUnserved(int64_t i) const {
    return OfClasses(i) != 0 && problem_.inverse_sums[CellOf(i)] == 0;
  }

  // The shares of the sum's log-probabilities, and of this step's own.
  SEQOPS_HOST_DEVICE double joint() const { return 1 - problem_.scale; }
  SEQOPS_HOST_DEVICE double alone() const {
    return is_frame_ ? 0 : problem_.scale;
  }

  SEQOPS_HOST_DEVICE void WriteFromProducts(double total) const {
    const double of_joint = joint();
    const double of_alone =
        alone() == 0 || total == 0
            ? 0
            : alone() * total *
                  exp(-problem_.of_positions[step_].classes.log_sum);
    ForOwnColumns<Team>({0, problem_.encoder.width()}, [&](int64_t c) {
      gradient_[c] =
          cells_ == 0 ? 0 : -exps_[c] * (of_joint * products_[c] + of_alone);
    });
  }

  SEQOPS_HOST_DEVICE void AddToClass(int64_t c, double grad) const {
    if (c >= 0 && grad != 0 && Owns<Team>(c))
      gradient_[c] += (joint() + alone()) * grad;
  }

  template <typename Logit>
  SEQOPS_HOST_DEVICE void TakeSoftmax(Head head, Logit logit, Normalizer of,
                                      double factor) const {
    ForOwnColumns<Team>(head, [&](int64_t c) {
      gradient_[c] -= factor * exp(logit(c) - of.max - of.log_sum);
    });
  }

  SEQOPS_HOST_DEVICE void TakeJointSoftmax(int64_t i, Head head,
                                           double total) const {
    const Joined<T> logits(problem_, FrameOf(i), PositionOf(i));
    TakeSoftmax(
        head, [&](int64_t c) { return logits[c]; },
        logits.template Normalize<Team>(head), joint() * total);
  }

  SEQOPS_HOST_DEVICE void AddUnserved() const {
    for (int64_t i = 0; i < cells_; ++i) {
      if (IsUnserved(i)) TakeJointSoftmax(i, problem_.classes(), OfClasses(i));
    }
  }

  SEQOPS_HOST_DEVICE void AddDurations() const {
    const Head head = problem_.durations();
    double of_step = 0;
    for (int64_t i = 0; i < cells_; ++i) {
      double total = 0;
      for (int64_t c = head.begin; c < head.end; ++c) {
        const double grad = GradsOf(i)[kFirstDuration + c - head.begin];
        AddToClass(c, grad);
        total += grad;
      }
      if (total != 0) TakeJointSoftmax(i, head, total);
      of_step += total;
    }
    if (alone() == 0 || of_step == 0) return;
    const T* logits = problem_.predictor.template Cell<T>(step_);
    TakeSoftmax(
        head, [&](int64_t c) { return ToFloat(logits[c]); },
        problem_.of_positions[step_].durations, alone() * of_step);
  }

  const grad::Problem& problem_;
  bool is_frame_;
  int64_t step_, row_;
  int64_t cells_ = 0;  // Those in use.
  const double *exps_, *products_;
  double* gradient_;
};

}  // namespace seqops::transducer::simple

#endif  // TF_OPS_OPS_TRANSDUCER_SIMPLE_FORMULAS_H_
