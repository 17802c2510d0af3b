// The two passes over a frame that gain from vectors. The rest of the text ops
// is scalar code, so only these are compiled for each instruction set.

#ifndef TF_OPS_OPS_TEXT_COMMON_CPU_FRAME_H_
#define TF_OPS_OPS_TEXT_COMMON_CPU_FRAME_H_

#include <cmath>
#include <cstdint>
#include <memory>

#include "tf_ops/core/dtype.h"
#include "tf_ops/core/host/memory.h"
#include "tf_ops/core/view.h"
#include "tf_ops/ops/ctc/common/inputs.h"

namespace seqops::text {

// One frame of logits at a time, as float32.
class Frame {
 public:
  explicit Frame(const ctc::Logits& logits);

  // Also prefetches the frame after it, if that is before `end`.
  void Read(int64_t row, int64_t time, int64_t end);

  // These two are as in simd::FrameOdds. The functions below need finite odds.
  float max() const { return summary_.max; }
  double odds() const { return summary_.odds; }

  const float* logits() const { return values_; }
  int32_t best_class() const { return summary_.best_class; }
  // A class's log-probability, less that of the best class.
  double Emission(int32_t token) const {
    return double{values_[token]} - summary_.max;
  }
  // No class but the best has a higher emission. It is found from the odds'
  // exponent alone.
  double MostOfOthers() const {
    return (int(BitCast<uint64_t>(odds() + 1e-30) >> 52) - 1022) * M_LN2 + 1e-3;
  }
  // Lists the classes whose emission may be `least` or more, but none of -inf.
  View<const int32_t> Above(double least);

  struct Summary {
    float max;
    double odds;
    int32_t best_class;
  };

 private:
  ctc::Logits logits_;
  Summary (*read_)(const void* frame, const void* upcoming, int64_t classes,
                   float* copy);
  int64_t (*list_)(const float* values, int64_t classes, float floor,
                   int32_t* listed);
  Summary summary_ = {};
  // float32 logits are read where they are, and others from a copy.
  const float* values_ = nullptr;
  HostVector<float> copy_;  // In whole vectors.
  std::unique_ptr<int32_t[]> listed_;
};

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_CPU_FRAME_H_
