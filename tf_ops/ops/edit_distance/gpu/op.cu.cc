// The op on a GPU. With spellings, it first writes the two sides' texts.

#include <cstdint>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/edit_distance/gpu/check.cu.h"
#include "tf_ops/ops/edit_distance/gpu/kernel.cu.h"
#include "tf_ops/ops/edit_distance/gpu/sides.cu.h"

namespace seqops::edit_distance {
namespace {

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : hypotheses(RowsFor(problem, problem.hypotheses, workspace)),
        references(RowsFor(problem, problem.references, workspace)),
        comparison(!problem.spellings.present
                       ? problem
                       : Problem{problem.batch, hypotheses.AsSide(),
                                 references.AsSide(), problem.separator,
                                 problem.distances, problem.reference_units,
                                 /*spellings=*/{}}),
        of_comparison(comparison, workspace) {}

  static SideRows RowsFor(const Problem& problem, const Side& side,
                          Workspace& workspace) {
    const int64_t rows = problem.spellings.present ? problem.batch : 0;
    return SideRows(problem.spellings, rows, side.width(), workspace);
  }

  SideRows hypotheses, references;
  Problem comparison;
  GpuScratch of_comparison;
};

// A block for each row.
__global__ void __launch_bounds__(kBlock, 1)
    SpellRows(Side side, Spellings spellings, SideRows texts) {
  const bool bad_spellings = AreBad(spellings);
  for (int64_t row = blockIdx.x; row < side.ragged.rows.bound;
       row += gridDim.x) {
    const int64_t size = side.SizeToSpell(row);
    bool bad = bad_spellings || !LengthFits(size, side.ragged.values.in_use());
    for (int64_t j = threadIdx.x; !bad && j < size; j += kBlock) {
      bad = side.IsUnknown(row, j, spellings.classes);
    }
    if (!Block::Any(bad)) {
      texts.Write(spellings, {side.tokens, side.Begin(row), size}, row);
    } else if (threadIdx.x == 0) {
      texts.sizes[row] = -1;
    }
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Scratch scratch(problem, workspace);
  const auto spell = [&](const Side& side, const SideRows& texts) {
    if (!problem.spellings.present) return Status();
    return cuda::Launch("SpellRows", SpellRows, Block::GridFor(problem.batch),
                        stream, side, problem.spellings, texts);
  };
  SEQOPS_RETURN_IF_ERROR(spell(problem.hypotheses, scratch.hypotheses));
  SEQOPS_RETURN_IF_ERROR(spell(problem.references, scratch.references));
  return Queue(scratch.comparison, scratch.of_comparison, stream);
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::edit_distance
