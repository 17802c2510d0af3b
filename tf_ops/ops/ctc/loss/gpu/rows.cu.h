// The scratch memory of the loss on a GPU, and the kernel that checks each row
// and lists its frames and classes there.

#ifndef TF_OPS_OPS_CTC_LOSS_GPU_ROWS_CU_H_
#define TF_OPS_OPS_CTC_LOSS_GPU_ROWS_CU_H_

#include <algorithm>
#include <cstdint>

#include "tf_ops/cuda/extended.cu.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/ops/ctc/common/gpu/class_index.cu.h"
#include "tf_ops/ops/ctc/loss/op.h"
#include "tf_ops/ops/labelled/gpu/find_label.cu.h"

namespace seqops::ctc::loss {

using cuda::Compact;
using cuda::Extended;
using cuda::Impossible;

// The most pairs of states that a block holds at once, one in each thread. With
// 1,024 threads, each would have too few registers.
inline constexpr int kStripPairs = 512;

// The lattice crosses this many frames at a time with one kind of arithmetic.
inline constexpr int kSpanFrames = 8;

// A frame's sum of exp(logit - max). A loss near 0 is a small difference
// between this and the lattice, so the larger terms are added exactly, as
// integers.
struct FrameSum {
  // The bits after the point of `large`, which leaves room for a million terms.
  static constexpr int kPoint = 43;

  template <typename Float>
  __device__ __forceinline__ Float As() const {
    return Float(large) * (1 / Float(int64_t{1} << kPoint)) + small;
  }

  int64_t large;
  float small;
};

struct RowState {
  // PrepareRows writes these. A row is bad if it has an invalid length or
  // label. It then has no frames and no labels here. A row whose label is too
  // long has no labels either.
  int frames, labels, columns, blank_column;
  bool bad, label_too_long;
  // SweepLattices writes these: the weight of all paths, and the exact loss.
  Extended total;
  double loss;
};

// A position in a row's label, and the column of the class there.
struct alignas(8) Position {
  int label, column;
};

// Frames are numbered without the unused ones, except in `frame_number`.
struct Scratch {
  Scratch(const Problem& problem, Workspace& workspace)
      : longest(std::min(problem.labels.width, problem.logits.time)),
        probabilities(problem.refuse_probabilities, workspace) {
    const int64_t batch = problem.logits.batch;
    const int64_t frames = batch * problem.logits.time;
    const int directions = problem.save_for_gradient ? 2 : 1;
    rows = workspace.Take<RowState>(batch).data();
    frame_number = workspace.Take<int>(frames).data();
    class_index = workspace
                      .Take<ClassIndex::Word>(
                          batch * ClassIndex::Words(problem.logits.classes))
                      .data();
    class_of_column = workspace.Take<int>(batch * problem.columns).data();
    column_of_label = workspace.Take<int>(batch * longest).data();
    by_column = workspace.Take<Position>(batch * longest).data();
    maxes = workspace.Take<float>(frames).data();
    sums = workspace.Take<FrameSum>(frames).data();
    all_plain = workspace.Take<bool>(frames).data();
    emissions = workspace.Take<double>(frames * problem.columns).data();
    kept =
        workspace
            .Take<Compact>(problem.save_for_gradient ? 2 * frames * longest : 0)
            .data();
    edges = workspace
                .Take<Compact>(longest < kStripPairs
                                   ? 0
                                   : directions * 2 * (frames + batch))
                .data();
  }

  // The longest label that can have an alignment.
  int64_t longest;
  cuda::ProbabilityCheck probabilities;

  RowState* rows;                 // [B]
  int* frame_number;              // [B, T] -1 if unused.
  ClassIndex::Word* class_index;  // [B, words]
  int* class_of_column;           // [B, K]
  int* column_of_label;           // [B, longest]
  Position* by_column;            // [B, longest] Sorted by column, then label.
  float* maxes;                   // [B, T] As RunningSoftmax gives them.
  FrameSum* sums;                 // [B, T]
  bool* all_plain;                // [B, T] Whether the frame's emissions are.
  double* emissions;              // [B, T, K] As StoreEmission gives them.
  Compact* kept;   // [B, 2, T, longest] Label states' alpha and beta.
  Compact* edges;  // [B, directions, 2, T + 1] Between strips.
};

// Sorts by having each label count the labels that come before it. That is
// quadratic, but so is the lattice, and it needs no atomics.
__device__ __forceinline__ void SortByColumn(const int* columns, int labels,
                                             Position* sorted) {
  for (int j = threadIdx.x; j < labels; j += cuda::kBlock) {
    const int column = columns[j];
    int place = 0;
    for (int i = 0; i < labels; ++i) place += columns[i] < column + (i < j);
    sorted[place] = {j, column};
  }
}

// A block for each row.
static __global__ void __launch_bounds__(cuda::kBlock)
    PrepareRows(Problem problem, Scratch scratch) {
  const int64_t time = problem.logits.time, classes = problem.logits.classes;
  for (int64_t row = blockIdx.x; row < problem.logits.batch; row += gridDim.x) {
    bool bad =
        scratch.probabilities.failed() ||
        !LengthFits(problem.frames.End(row), problem.frames.time.in_use());
    const LabelRange label = FindAndCheckLabel(problem.labels, row, bad);

    int frames = 0;
    for (int64_t first = 0; first < time; first += cuda::kBlock) {
      const int64_t t = first + threadIdx.x;
      const bool used = !bad && problem.frames.Used(row, t);
      const int number = cuda::Block::Scan(used, frames);
      if (t < time) scratch.frame_number[row * time + t] = used ? number : -1;
    }

    const bool too_long = label.size > frames;
    const int labels = bad || too_long ? 0 : label.size;
    // The classes that get a column are the labels and then the blank.
    const int entries = labels + (classes > 0);
    const auto class_of = [&](int64_t j) -> int {
      return j < labels ? problem.labels[label.begin + j] : problem.blank;
    };
    const ClassIndex index(scratch.class_index, row, classes);
    const int columns = index.Build(entries, class_of);
    int* column_of_label = scratch.column_of_label + row * scratch.longest;
    for (int j = threadIdx.x; j < labels; j += cuda::kBlock) {
      column_of_label[j] = index.Column(class_of(j));
    }
    for (int64_t c = threadIdx.x * 32; c < classes; c += cuda::kBlock * 32) {
      int* to =
          scratch.class_of_column + row * problem.columns + index.Column(c);
      for (unsigned bits = index.BitsFrom(c); bits != 0; bits &= bits - 1) {
        *to++ = c + __ffs(bits) - 1;
      }
    }
    if (threadIdx.x == 0) {
      scratch.rows[row] = {
          frames, labels,   columns,      index.Column(problem.blank),
          bad,    too_long, Impossible(), 0};
    }
    __syncthreads();  // Sorting reads every thread's columns.
    if (problem.save_for_gradient) {
      SortByColumn(column_of_label, labels,
                   scratch.by_column + row * scratch.longest);
    }
  }
}

}  // namespace seqops::ctc::loss

#endif  // TF_OPS_OPS_CTC_LOSS_GPU_ROWS_CU_H_
