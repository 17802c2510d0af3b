// The metrics' op on a GPU. It queues greedy decoding and the edit distance,
// and between them a kernel that writes the two sides of each row.

#include "tf_ops/ops/edit_distance/gpu/kernel.cu.h"

#include <cstdint>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/ctc/errors/gpu/check.cu.h"
#include "tf_ops/ops/ctc/errors/op.h"
#include "tf_ops/ops/ctc/greedy/gpu/kernel.cu.h"
#include "tf_ops/ops/edit_distance/gpu/sides.cu.h"
#include "tf_ops/ops/labelled/gpu/find_label.cu.h"

namespace seqops::ctc::errors {
namespace {

using cuda::Block;
using cuda::kBlock;
using edit_distance::SideRows;

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : decoding{
            problem,
            workspace.Take<int32_t>(problem.logits.batch * problem.logits.time)
                .data(),
            workspace.Take<int32_t>(problem.logits.batch).data(),
            workspace.Take<float>(problem.logits.batch).data()},
        of_decoding(problem, workspace),
        hypotheses(problem.spellings, problem.logits.batch, problem.logits.time,
                   workspace),
        references(problem.spellings, problem.logits.batch,
                   problem.labels.width, workspace),
        comparison{problem.logits.batch, hypotheses.AsSide(),
                   references.AsSide(),  problem.separator,
                   problem.distances,    problem.reference_units,
                   /*spellings=*/{}},
        of_comparison(comparison, workspace) {}

  greedy::Problem decoding;
  greedy::GpuScratch of_decoding;
  SideRows hypotheses, references;
  edit_distance::Problem comparison;
  edit_distance::GpuScratch of_comparison;
};

// A block for each row.
__global__ void __launch_bounds__(kBlock)
    WriteSides(Problem problem, Scratch scratch) {
  const bool bad_spellings = AreBad(problem.spellings);
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    bool bad = bad_spellings;
    const LabelRange label = FindAndCheckLabel(problem.labels, row, bad);
    if (bad) {
      if (threadIdx.x == 0) {
        scratch.hypotheses.sizes[row] = scratch.references.sizes[row] = -1;
      }
      continue;
    }
    const greedy::Problem& decoded = scratch.decoding;
    const Ints tokens = {/*present=*/true, /*is_int64=*/false, decoded.tokens};
    scratch.hypotheses.Write(
        problem.spellings,
        {tokens, row * problem.logits.time, cuda::Max(decoded.lengths[row], 0)},
        row);
    scratch.references.Write(problem.spellings,
                             {problem.labels.values, label.begin, label.size},
                             row);
  }
}

// A row that could not be decoded has no distance, but still counts its units.
__global__ void __launch_bounds__(kBlock)
    MarkUndecodedRows(const int32_t* lengths, int64_t rows,
                      int32_t* distances) {
  for (int64_t row = threadIdx.x; row < rows; row += kBlock) {
    if (lengths[row] < 0) distances[row] = -1;
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  const int64_t batch = problem.logits.batch;
  SEQOPS_RETURN_IF_ERROR(
      greedy::Queue(scratch.decoding, scratch.of_decoding, stream));
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("WriteSides", WriteSides,
                                      Block::GridFor(batch), stream, problem,
                                      scratch));
  SEQOPS_RETURN_IF_ERROR(
      edit_distance::Queue(scratch.comparison, scratch.of_comparison, stream));
  return cuda::Launch("MarkUndecodedRows", MarkUndecodedRows, {1}, stream,
                      scratch.decoding.lengths, batch, problem.distances);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::ctc::errors
