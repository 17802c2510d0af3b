// The transducer's loss from logits and labels: it checks the labels, and then
// does what the ops in ../scores and ../lattice do. Their arguments and outputs
// are its own too.
//
// With two frames, three equally likely classes and one label, there are two
// paths of three arcs each. So the loss is -log(2 / 27).

#ifndef TF_OPS_OPS_TRANSDUCER_LOSS_OP_H_
#define TF_OPS_OPS_TRANSDUCER_LOSS_OP_H_

#include <cstdint>

#include "tf_ops/ops/transducer/lattice/op.h"
#include "tf_ops/ops/transducer/scores/op.h"

namespace seqops::transducer::loss {

// [B, V]. With the occupancy, it is all that ../loss_grad needs.
inline constexpr Output kFoundTargets = {"targets", DType::kInt32};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  // All but the logits. Which of those are in use depends on the labels' sizes.
  Status CheckValues() const;
  bool empty() const { return paths.empty(); }

  // The two steps, given buffers for the [B] sizes of the labels and for the
  // scores.
  lattice::Problem Solving(const int64_t* label_sizes,
                           const double* scores) const;
  scores::Problem Scoring(const int64_t* label_sizes, double* scores) const {
    return {logits, Solving(label_sizes, scores).grid, targets,
            refuse_probabilities, scores};
  }

  lattice::Problem paths;
  Logits logits;
  Labels labels;
  bool refuse_probabilities;

  int32_t* targets;
};

}  // namespace seqops::transducer::loss

#endif  // TF_OPS_OPS_TRANSDUCER_LOSS_OP_H_
