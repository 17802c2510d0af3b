// The gradient of the loss on a GPU: one read of the logits and one write.

#include <cmath>

#include "tf_ops/core/registry.h"
#include "tf_ops/cuda/packs.cu.h"
#include "tf_ops/ops/ctc/common/gpu/class_index.cu.h"
#include "tf_ops/ops/ctc/loss_grad/gpu/check.cu.h"
#include "tf_ops/ops/ctc/loss_grad/op.h"

namespace seqops::ctc::loss_grad {
namespace {

using cuda::kBlock;

struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : class_index(workspace
                        .Take<ClassIndex::Word>(
                            problem.logits.batch *
                            ClassIndex::Words(problem.logits.classes))
                        .data()),
        factors(workspace.Take<float>(problem.logits.batch).data()) {}

  ClassIndex::Word* class_index;  // [B, words]
  // [B] The incoming gradient, or NaN if the row's classes are invalid.
  float* factors;
};

// A block for each row.
__global__ void __launch_bounds__(kBlock)
    IndexClasses(Problem problem, Scratch scratch) {
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    bool bad = false;
    for (int64_t k = threadIdx.x; k < problem.columns; k += kBlock) {
      bad |= !problem.ClassFits(row, k);
    }
    bad = cuda::Block::Any(bad);
    const int count =
        bad ? 0 : cuda::Min(problem.columns, problem.logits.classes);
    ClassIndex(scratch.class_index, row, problem.logits.classes)
        .Build(count, [&](int64_t k) {
          return problem.classes[row * problem.columns + k];
        });
    if (threadIdx.x == 0)
      scratch.factors[row] = bad ? NAN : problem.grad_loss[row];
  }
}

// Equation 16 of Graves et al. (2006), with a team for each frame. The bound
// asks for three blocks on a multiprocessor, since the compiler would otherwise
// spill a register to fit a fourth.
template <typename T, typename Team>
__global__ void __launch_bounds__(kBlock, 3)
    WriteGradients(Problem problem, Scratch scratch) {
  const Logits& logits = problem.logits;
  for (int64_t i = Team::first(); i < logits.batch * logits.time;
       i += Team::stride()) {
    const int64_t row = i / logits.time, t = i - row * logits.time;
    const float factor = scratch.factors[row];
    const float shift = problem.normalizers[2 * i];
    const float scale = factor == 0 ? 0 : problem.normalizers[2 * i + 1];
    T* out = static_cast<T*>(problem.grad_logits) + logits.Offset(row, t);
    if (!(scale > 0)) {
      cuda::Fill<Team>(out, logits.classes, scale == 0 ? 0 : NAN);
      continue;
    }
    const T* frame = logits.Frame<T>(row, t);
    const float* occupancy = problem.occupancy + i * problem.columns;
    const ClassIndex index(scratch.class_index, row, logits.classes);
    const bool whole_packs =
        cuda::Misalignment(frame) == cuda::Misalignment(out);
    cuda::ForEachPack<Team>(
        frame, logits.classes, whole_packs, [&](int c, auto pack) {
          constexpr int kSize = decltype(pack)::kSize;
          const unsigned bits = index.BitsFrom(c) & ((1u << kSize) - 1);
          int column = bits == 0 ? 0 : index.Column(c);
#pragma unroll
          for (int j = 0; j < kSize; ++j) {
            const float occupied = bits >> j & 1 ? occupancy[column++] : 0;
            pack.Set(
                j, fmaf(expf(pack.Get(j) - shift), scale, -occupied) * factor);
          }
          pack.Store(out + c);
        });
  }
}

Status Run(const Problem& problem, Workspace& workspace, Stream stream) {
  const Logits& logits = problem.logits;
  const Scratch scratch(problem, workspace);
  SEQOPS_RETURN_IF_ERROR(cuda::Launch("IndexClasses", IndexClasses,
                                      cuda::Block::GridFor(logits.batch),
                                      stream, problem, scratch));
  return VisitFloatType(logits.dtype, [&](auto type) {
    return cuda::VisitTeam(logits.classes, [&](auto team) {
      using Team = decltype(team);
      return cuda::Launch(
          "WriteGradients", WriteGradients<decltype(type), Team>,
          Team::GridFor(logits.batch * logits.time), stream, problem, scratch);
    });
  });
}

SEQOPS_REGISTER(
    cuda::MakeGpuKernel<Problem, Scratch, Run, QueueCheck>(Definition()));

}  // namespace
}  // namespace seqops::ctc::loss_grad
