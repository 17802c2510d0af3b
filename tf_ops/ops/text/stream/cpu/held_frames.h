// The frames that a stream still needs, to time the words that it has not yet
// handed out, or to search them again.

#ifndef TF_OPS_OPS_TEXT_STREAM_CPU_HELD_FRAMES_H_
#define TF_OPS_OPS_TEXT_STREAM_CPU_HELD_FRAMES_H_

#include <cstdint>
#include <optional>

#include "tf_ops/ops/text/align/cpu/viterbi.h"
#include "tf_ops/ops/text/common/cpu/frame.h"
#include "tf_ops/ops/text/search/cpu/beam.h"

namespace seqops::text::stream {

class HeldFrames {
 public:
  // Of a large vocabulary it keeps only each frame's best classes, unless it is
  // told to keep all. The others then count as the worst of those.
  HeldFrames(const Vocabulary& vocabulary, int64_t blank,
             bool keeps_all_classes);

  // Adds a row's used frames, of which the first is the stream's frame `time`.
  // It fails for one that no text can go through.
  Status Add(const ctc::FrameProblem& chunk, int32_t time);
  void DropBefore(int32_t time);
  // If there are far more frames than links, as in a long pause, drops those
  // that say the least. Every path of the links still fits the rest. It keeps
  // all from the time `kept` on.
  void Thin(View<const search::Beam::Link> links, int32_t kept);

  int64_t size() const { return heads_.size(); }
  int32_t TimeOf(int64_t frame) const { return heads_[frame].time; }
  // Whether it has all logits of the frames [first, end), and no later ones.
  bool EndsWith(int32_t first, int32_t end) const;
  // Reads one of those. The result is for use until frames are added or
  // dropped.
  search::Beam::PastFrames Past() const;
  // Returns the stream's first so many frames, if all their logits are here.
  std::optional<ctc::FrameProblem> Whole(int32_t frames) const;
  // Returns [frames][1 + tokens] finite logits, and fills in their frames. The
  // first column stands for the blank.
  HostVector<float> Columns(const HostVector<int32_t>& tokens,
                            HostVector<align::UsedFrame>& frames) const;

  void Save(search::CellWriter& cells) const;
  void Load(search::CellReader& cells, int32_t end_of_time);

 private:
  struct Head {
    int32_t time, best_class;
    // As in a UsedFrame.
    float max, odds, silence;
  };

  bool is_dense() const { return width_ == classes_; }
  ctc::Logits AsLogits() const {
    return {logits_.data(), DType::kFloat32, false, 1, size(), classes_};
  }
  void AddBestClasses(Frame& frame);
  template <typename Keeps>
  void Keep(Keeps keeps);

  const int64_t classes_, blank_, width_;
  const HostVector<int32_t> silent_;
  HostVector<Head> heads_;
  HostVector<float> logits_;  // [frames][width_]
  HostVector<int32_t> ids_;   // Their classes, unless it is dense.
  HostVector<int32_t> order_;
};

}  // namespace seqops::text::stream

#endif  // TF_OPS_OPS_TEXT_STREAM_CPU_HELD_FRAMES_H_
