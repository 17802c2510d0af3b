// AreProbabilities of core/probabilities.h, on a GPU.

#ifndef TF_OPS_CUDA_PROBABILITIES_CU_H_
#define TF_OPS_CUDA_PROBABILITIES_CU_H_

#include <cstdint>

#include "tf_ops/core/probabilities.h"
#include "tf_ops/core/workspace.h"
#include "tf_ops/cuda/team.cu.h"

namespace seqops::cuda {

// One block takes the frames, a warp for each. With real logits it ends after
// one load, so more blocks would only help a call that has already failed.
template <typename T, typename Scores>
static __global__ void __launch_bounds__(kBlock)
    LookForProbabilities(Scores scores, bool* found) {
  bool is_spread = false, fits = scores.classes > 0;
  for (int64_t first = 0; fits && first < scores.frames;
       first += Block::kWarps) {
    const int64_t i = first + threadIdx.x / kWarp;
    const T* frame = i < scores.frames ? scores.template At<T>(i) : nullptr;
    if (frame != nullptr) {
      FrameLook look;
      for (int64_t start = 0; fits && start < scores.classes; start += kWarp) {
        const int64_t c = start + Lane();
        fits = !Warp::Any(c < scores.classes && !look.Add(ToFloat(frame[c])));
      }
      look = {Warp::Reduce(look.sum, Add()),
              Warp::Reduce(look.positives, Add())};
      fits &= look.SumsToOne();
      is_spread |= look.positives > 1;
    }
    fits = !Block::Any(!fits);
  }
  is_spread = Block::Any(is_spread);
  if (threadIdx.x == 0) *found = fits && is_spread;
}

// Part of a kernel's scratch memory. It tells later kernels what the look
// found.
class ProbabilityCheck {
 public:
  ProbabilityCheck(bool is_wanted, Workspace& workspace)
      : is_wanted_(is_wanted), found_(workspace.Take<bool>(is_wanted).data()) {}

  template <typename Scores>
  Status Start(const Scores& scores, Stream stream) const {
    if (!is_wanted_) return {};
    return VisitFloatType(scores.dtype, [&](auto type) {
      return Launch("LookForProbabilities",
                    LookForProbabilities<decltype(type), Scores>,
                    Block::GridFor(1), stream, scores, found_);
    });
  }

  __device__ bool failed() const { return is_wanted_ && *found_; }

 private:
  bool is_wanted_;
  bool* found_;
};

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_PROBABILITIES_CU_H_
