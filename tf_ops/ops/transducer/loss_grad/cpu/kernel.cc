// The gradient on the CPU. Several cells at a time are worked out in a buffer
// that stays in the cache, and then written as one piece.

#include <algorithm>
#include <cmath>

#include "tf_ops/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tf_ops/ops/transducer/loss_grad/cpu/kernel.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/transducer/common/cpu/softmaxes-inl.h"
#include "tf_ops/ops/transducer/common/cpu/workers.h"
#include "tf_ops/ops/transducer/loss_grad/op.h"
#include "tf_ops/simd/streams-inl.h"

HWY_BEFORE_NAMESPACE();
namespace seqops::transducer::loss_grad::HWY_NAMESPACE {

using namespace transducer::HWY_NAMESPACE;

// Collects cells, and works out their gradients a group at a time.
template <typename T>
class PendingCells {
 public:
  PendingCells(const Problem& problem, int64_t piece)
      : problem_(problem),
        softmaxes_(problem.logits.classes,
                   std::min(piece, 2 * kFloatLanes) * problem.logits.width()) {}

  HWY_INLINE void Add(int64_t row, int64_t index, int32_t target, float* to) {
    cells_[softmaxes_.size()] = {row, index, target, to};
    softmaxes_.Add(problem_.logits.Cell<T>(index));
    if (softmaxes_.full()) Finish();
  }

  HWY_NOINLINE HWY_FLATTEN void Finish() {
    if (softmaxes_.size() == 0) return;
    const int64_t classes = problem_.logits.classes;
    softmaxes_.Compute([&](int j, int64_t c, Floats exponentials) HWY_ATTR {
      classes < kFloatLanes ? StoreFloats(exponentials, cells_[j].to, classes)
                            : StoreFloats(exponentials, cells_[j].to + c);
    });
    for (int j = 0; j < softmaxes_.size(); ++j) {
      if (std::isfinite(softmaxes_.maxima[j])) {
        FromExponentials(cells_[j], softmaxes_.odds[j] + 1);
      } else {  // It has no softmax.
        std::fill_n(cells_[j].to, problem_.logits.width(), NAN);
      }
    }
    softmaxes_.Clear();
  }

 private:
  struct Cell {
    int64_t row, index;
    int32_t target;
    float* to;
  };

  HWY_INLINE void FromExponentials(Cell cell, double sum) const {
    const Logits& logits = problem_.logits;
    const float* occupancy = problem_.occupancy + cell.index * logits.columns();
    const float blank = occupancy[kBlankColumn],
                label = cell.target < 0 ? 0 : occupancy[kLabelColumn];
    const float factor = problem_.grad_loss[cell.row];
    Multiply(cell.to, logits.classes, (double{blank} + label) / sum * factor);
    cell.to[logits.blank] -= blank * factor;
    if (cell.target >= 0) cell.to[cell.target] -= label * factor;
    if (logits.durations == 0) return;
    problem_.ForEachDuration<T>(
        cell.row, cell.index,
        [&](int64_t j, float value) { cell.to[logits.classes + j] = value; });
  }

  static HWY_INLINE void Multiply(float* values, int64_t size, float factor) {
    const Floats factors = hn::Set(df, factor);
    if (size < kFloatLanes)
      return StoreFloats(hn::Mul(LoadFloats(values, size), factors), values,
                         size);
    // The last vector overlaps the one before it, so it is read first.
    const int64_t last = size - kFloatLanes;
    const Floats end = LoadFloats(values + last);
    for (int64_t i = 0; i < last; i += kFloatLanes)
      StoreFloats(hn::Mul(LoadFloats(values + i), factors), values + i);
    StoreFloats(hn::Mul(end, factors), values + last);
  }

  const Problem problem_;
  Softmaxes<T> softmaxes_;
  Cell cells_[kFloatLanes];
};

// Writes cells [first, last), in pieces of as many as `buffer` holds.
template <typename T>
HWY_FLATTEN void WriteGradient(const Problem problem, int64_t first,
                               int64_t last, int64_t piece, float* buffer) {
  const int64_t width = problem.logits.width(),
                cells_of_row = problem.time * problem.positions;
  T* const gradient = static_cast<T*>(problem.grad_logits);
  PieceWriter<T> writer(problem.cells() * width);
  PendingCells<T> pending(problem, piece);
  int64_t row = first / cells_of_row, u = first % problem.positions;
  for (int64_t begin = first; begin < last; begin += piece) {
    const int64_t end = std::min(begin + piece, last);
    // Zeros go into the buffer only if a cell of the piece counts.
    int64_t filled = 0;
    for (int64_t cell = begin; cell < end; ++cell, ++u) {
      if (u == problem.positions) u = 0;
      if (cell == (row + 1) * cells_of_row) ++row;
      if (!problem.Counts(row, cell)) continue;
      const int64_t offset = (cell - begin) * width;
      if (filled < offset) std::fill(buffer + filled, buffer + offset, 0.0f);
      pending.Add(row, cell, problem.targets[row * problem.positions + u],
                  buffer + offset);
      filled = offset + width;
    }
    const int64_t size = (end - begin) * width;
    if (filled == 0) {
      writer.Fill(gradient + begin * width, size, 0);
      continue;
    }
    pending.Finish();
    std::fill(buffer + filled, buffer + size, 0.0f);
    writer.Write(gradient + begin * width, size,
                 [&](int64_t i, auto load)
                     HWY_ATTR { return load(buffer + i); });
  }
}

}  // namespace seqops::transducer::loss_grad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace seqops::transducer::loss_grad {
namespace {

struct Scratch {
  // A piece has about this many logits, and whole groups of the four cells that
  // are summed together.
  static constexpr int64_t kPieceSize = 2048;

  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : workers(WorkersForPass(problem.logits, problem.cells(), threads)),
        piece(RoundUp(CeilDiv(kPieceSize, problem.logits.width()), 4)),
        buffers(workspace.Take<float>(
            workers, WholeVectors<float>(piece * problem.logits.width()))) {}

  const int workers;
  const int64_t piece;
  const Matrix<float> buffers;  // One for each worker.
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const Scratch scratch(problem, pool.size(), workspace);
  const auto write = VisitFloatType(problem.logits.dtype, [](auto type) {
    return SEQOPS_DISPATCH(WriteGradient<decltype(type)>);
  });
  ParallelForRanges(pool, scratch.workers, problem.cells(),
                    [&](int64_t first, int64_t last, int worker) {
                      write(problem, first, last, scratch.piece,
                            scratch.buffers[worker].data());
                    });
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::transducer::loss_grad
#endif  // HWY_ONCE
