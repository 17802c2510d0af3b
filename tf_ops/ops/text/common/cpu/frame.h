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
  // A short frame alone would leave the processor waiting for each step's
  // result, so frames are read in blocks of about so many logits. With the
  // second size, a sentence of letters is read only once however often it is
  // asked for.
  static constexpr int64_t kSmallBlock = 1 << 10, kLargeBlock = 1 << 15;

  explicit Frame(const ctc::Logits& logits, int64_t block = kSmallBlock);

  // It may read some of the following frames too, if they are before `end`.
  void Read(int64_t row, int64_t time, int64_t end) {
    if (row != row_ || time < first_ || time >= last_) {
      ReadBlock(row, time, end);
    }
    summary_ = summaries_[time - first_];
    values_ = block_ + (time - first_) * stride_;
  }

  // These two are as in simd::FrameOdds. The functions below need finite odds.
  float max() const { return summary_.max; }
  double odds() const { return summary_.odds; }

  const float* logits() const { return values_; }
  int32_t best_class() const { return summary_.best_class; }
  // A class's log-probability, less that of the best class.
  double Emission(int32_t token) const {
    return double{values_[token]} - summary_.max;
  }
  // Lists the classes whose emission may be `least` or more, but none of -inf.
  View<const int32_t> Above(double least) {
    if (MostOfOthers() < least) return {&summary_.best_class, 1};
    return ListAbove(least);
  }

  struct Summary {
    float max;
    double odds;
    int32_t best_class;
  };

 private:
  // No class but the best has a higher emission. It is found from the odds'
  // exponent alone.
  double MostOfOthers() const {
    return (int(BitCast<uint64_t>(odds() + 1e-30) >> 52) - 1022) * M_LN2 + 1e-3;
  }
  View<const int32_t> ListAbove(double least);
  void ReadBlock(int64_t row, int64_t first, int64_t end);

  ctc::Logits logits_;
  void (*read_)(const ctc::Logits& logits, int64_t row, int64_t first,
                int64_t end, View<Summary> summaries, float* copy);
  int64_t (*list_)(const float* values, int64_t classes, float floor,
                   int32_t* listed);
  const int64_t block_size_;
  // The block has the frames [first_, last_) of a row, `stride_` floats apart.
  // float32 logits are read where they are, and others from a copy.
  int64_t row_ = 0, first_ = 0, last_ = 0, stride_;
  const float* block_ = nullptr;
  std::unique_ptr<Summary[]> summaries_;
  std::unique_ptr<float[]> copy_;  // Each frame in whole vectors.
  Summary summary_ = {};
  const float* values_ = nullptr;
  std::unique_ptr<int32_t[]> listed_;
};

}  // namespace seqops::text

#endif  // TF_OPS_OPS_TEXT_COMMON_CPU_FRAME_H_
