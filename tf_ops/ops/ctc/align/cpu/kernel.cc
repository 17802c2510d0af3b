// Forced alignment: finds each row's best path, and writes where its labels
// lie.

#include <algorithm>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/ctc/align/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/align/cpu/row.h"
#include "tf_ops/ops/ctc/align/cpu/viterbi-inl.h"
#include "tf_ops/ops/ctc/align/op.h"
#include "tf_ops/ops/ctc/align/wildcards.h"
#include "tf_ops/ops/ctc/common/cpu/workers.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::ctc::align::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

// Turns the states in `path` into classes, and writes each label's frames.
void WriteLabels(const Problem& problem, const Row& row, int32_t* path) {
  int32_t* starts = problem.starts + row.index * problem.labels.width;
  int32_t* ends = problem.ends + row.index * problem.labels.width;
  for (int64_t frame = 0; frame < row.frames; ++frame) {
    const int32_t t = row.frame_index[frame];
    const uint32_t state = path[t], j = state / 2;
    if (state % 2 == 0) {
      path[t] = problem.blank;
      continue;
    }
    path[t] = row.class_of_column[row.column_of_pair[j]];
    if (starts[j] < 0) starts[j] = t;
    ends[j] = t + 1;
  }
}

template <typename T>
void AlignRows(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const int64_t time = problem.logits.time, labels = problem.labels.width;
  Scratch<kDoubleLanes> scratch(problem, pool.size(), workspace);
  scratch.rows.Run(
      pool,
      [&](int64_t index) HWY_ATTR { return CostOfLattice(problem, index); },
      [&](int64_t index, AlignRow<kDoubleLanes>& row) HWY_ATTR {
        int32_t* path = problem.path + index * time;
        std::fill_n(path, time, -1);
        std::fill_n(problem.starts + index * labels, labels, -1);
        std::fill_n(problem.ends + index * labels, labels, -1);
        row.Prepare(problem, index);
        row.MarkWildcards(problem);
        const double log_prob = Viterbi<T>(problem.logits, row)
                                    .Align(reinterpret_cast<uint32_t*>(path));
        problem.log_probs[index] = log_prob;
        if (std::isfinite(log_prob)) WriteLabels(problem, row, path);
      });
}

}  // namespace seqops::ctc::align::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::ctc::align {
namespace {

struct AllScratch {
  AllScratch(const Problem& problem, int threads, Workspace& workspace)
      : wildcards(problem, workspace),
        search(wildcards.ForSearch(), threads, workspace) {}

  Wildcards wildcards;
  Scratch<kMaxLanes> search;
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const Wildcards wildcards(problem, workspace);
  const int64_t rows = wildcards.wanted() ? problem.logits.batch : 0;
  for (int64_t row = 0; row < rows; ++row) {
    wildcards.Separate<itemwise::Alone>(row, problem.labels.Find(row), false);
  }
  VisitFloatType(problem.logits.dtype, [&](auto type) {
    SEQOPS_DISPATCH(AlignRows<decltype(type)>)
    (wildcards.ForSearch(), workspace, pool);
  });
  // An interrupted search leaves its results unwritten.
  for (int64_t row = 0; row < rows && !IsInterrupted(); ++row) {
    wildcards.Restore<itemwise::Alone>(row);
  }
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, AllScratch, Run>(Definition()));
SEQOPS_REGISTER(
    MakeCpuKernel<Problem, AllScratch, Run>(DefinitionWithWildcards()));

}  // namespace
}  // namespace seqops::ctc::align
#endif  // HWY_ONCE
