// AreProbabilities of core/probabilities.h, on a GPU.

#ifndef TF_OPS_CUDA_PROBABILITIES_CU_H_
#define TF_OPS_CUDA_PROBABILITIES_CU_H_

#include <cstdint>

#include "tf_ops/core/probabilities.h"
#include "tf_ops/core/workspace.h"
#include "tf_ops/cuda/team.cu.h"

namespace seqops::cuda {

// A warp reads one head of a frame, until it is sure.
template <typename T>
__device__ Evidence LookAtFrame(const T* frame, Head head) {
  FrameLook look;
  for (int64_t start = head.begin; start < head.end; start += kWarp) {
    const int64_t c = start + Lane();
    if (Warp::Any(c < head.end && !look.Add(ToFloat(frame[c]))))
      return Evidence::kLogits;
  }
  look = {Warp::Reduce(look.sum, Add()), Warp::Reduce(look.positives, Add()),
          Warp::Any(look.has_nan)};
  return look.Shows();
}

// One block takes the frames, a warp for each. With real logits it ends after
// one load for each head, so more blocks would only help a call that has
// already failed, or that holds nothing but zeros.
template <typename T, typename Scores>
static __global__ void __launch_bounds__(kBlock)
    LookForProbabilities(Scores scores, bool* found) {
  bool in_any_head = false;
  for (int h = 0; h < CountHeads(scores) && !in_any_head; ++h) {
    Evidence seen = Evidence::kNothing;
    bool are_logits = false;
    for (int64_t first = 0; !are_logits && first < scores.frames;
         first += Block::kWarps) {
      const int64_t i = first + threadIdx.x / kWarp;
      const T* frame = i < scores.frames ? scores.template At<T>(i) : nullptr;
      if (frame != nullptr)
        seen = Max(seen, LookAtFrame(frame, HeadOf(scores, h)));
      are_logits = Block::Any(seen == Evidence::kLogits);
    }
    in_any_head = !are_logits && Block::Any(seen == Evidence::kProbabilities);
  }
  if (threadIdx.x == 0) *found = in_any_head;
}

// Like the look, it is one block, which has nothing to do for real logits.
template <typename T>
static __global__ void __launch_bounds__(kBlock)
    FillIfFound(const bool* found, T* values, int64_t count, T mark) {
  if (!*found) return;
  for (int64_t i = threadIdx.x; i < count; i += kBlock) values[i] = mark;
}

template <typename Scores>
Status LaunchLook(const Scores& scores, bool* found, Stream stream) {
  return VisitFloatType(scores.dtype, [&](auto type) {
    return Launch("LookForProbabilities",
                  LookForProbabilities<decltype(type), Scores>,
                  Block::GridFor(1), stream, scores, found);
  });
}

// Part of a kernel's scratch memory. It tells later kernels what the look
// found.
class ProbabilityCheck {
 public:
  ProbabilityCheck(bool is_wanted, Workspace& workspace)
      : is_wanted_(is_wanted), found_(workspace.Take<bool>(is_wanted).data()) {}

  template <typename Scores>
  Status Start(const Scores& scores, Stream stream) const {
    return is_wanted_ ? LaunchLook(scores, found_, stream) : Status();
  }

  // Overwrites `count` values with `mark`, if the look found probabilities.
  template <typename T>
  Status MarkIfFailed(T* values, int64_t count, T mark, Stream stream) const {
    if (!is_wanted_) return {};
    return Launch("FillIfFound", FillIfFound<T>, Block::GridFor(1), stream,
                  found_, values, count, mark);
  }

  __device__ bool failed() const { return is_wanted_ && *found_; }

 private:
  bool is_wanted_;
  bool* found_;
};

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_PROBABILITIES_CU_H_
