// The arguments that the ops of connectionist temporal classification (CTC,
// Graves et al., 2006) share: logits, the frames in use, and labels.
//
// A path picks one class in each frame, and spells what is left after merging
// repeats and dropping blanks. With blank 0, the paths of two frames that spell
// the label [1] are 01, 10 and 11.
//
// B is the batch, T the frames, C the classes and L the positions in `labels`.

#ifndef TF_OPS_OPS_CTC_COMMON_INPUTS_H_
#define TF_OPS_OPS_CTC_COMMON_INPUTS_H_

#include <cstdint>

#include "tf_ops/core/op.h"
#include "tf_ops/core/probabilities.h"
#include "tf_ops/core/shape_inference.h"
#include "tf_ops/ops/labelled/inputs.h"

namespace seqops::ctc {

inline constexpr Type kLogitType = {"T", kFloatTypes};

// [T, B, C] if time-major, or else [B, T, C].
inline constexpr Input kLogits = {"logits", kLogitType};
// [B, T]
inline constexpr Input kFrameMask =
    Input{"frame_mask", {"Tframe_mask", {DType::kBool}}}.Optional();

inline constexpr Attr<bool> kTimeMajor = {"logits_time_major", true};

inline constexpr Axis kTimeAxis = {1, "time"};
inline constexpr Axis kClassAxis = Axis::NeverPadded(2, "classes");
inline constexpr Axis kLabelAxis = {3, "label"};

Axes LogitAxes(const Call& call);

// Adds the likely cause to an error if `input` would fit transposed logits.
Status BlameLayout(Status status, const Array& input,
                   const ShapeInference& shapes);

// These check the shapes of the inputs. Each includes the one before it.
Status ExpectLogits(const Call& call, ShapeInference& shapes);
Status ExpectFrames(const Call& call, ShapeInference& shapes);
Status ExpectLabels(const Call& call, ShapeInference& shapes);

// A row needs only the blank and the classes in its label, and gives each of
// them a column. Returns K, the most columns that a row can have, or kUnknown.
int64_t MostColumns(int64_t time, int64_t classes, int64_t max_labels);

struct Logits {
  static Logits Read(const Call& call);

  SEQOPS_HOST_DEVICE int64_t Offset(int64_t row, int64_t frame) const {
    return (time_major ? frame * batch + row : row * time + frame) * classes;
  }
  template <typename T>
  SEQOPS_HOST_DEVICE const T* Frame(int64_t row, int64_t frame) const {
    return static_cast<const T*>(data) + Offset(row, frame);
  }

  const void* data;
  DType dtype;
  bool time_major;
  int64_t batch, time, classes;
};

// A frame is used if both its row's length and the mask allow it.
struct Frames {
  SEQOPS_HOST_DEVICE int64_t End(int64_t row) const {
    return lengths.At(row, time.in_use());
  }
  SEQOPS_HOST_DEVICE bool Unmasked(int64_t row, int64_t frame) const {
    return !mask || mask[row * time.bound + frame];
  }
  SEQOPS_HOST_DEVICE bool Used(int64_t row, int64_t frame) const {
    return frame < End(row) && Unmasked(row, frame);
  }

  Extent time;
  Ints lengths;         // [B]
  const uint8_t* mask;  // [B, T], or null
};

// The used frames of all rows, as core/probabilities.h reads them.
struct UsedFrames {
  template <typename T>
  SEQOPS_HOST_DEVICE const T* At(int64_t i) const {
    const int64_t row = i / logits.time, frame = i % logits.time;
    return row < batch.in_use() && of_rows.Used(row, frame)
               ? logits.Frame<T>(row, frame)
               : nullptr;
  }

  static constexpr int64_t durations = 0;
  DType dtype;
  int64_t frames, classes;
  Logits logits;
  Frames of_rows;
  Extent batch;
};

// What the decoders, the loss and the alignment all take.
struct FrameProblem {
  static FrameProblem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return logits.batch == 0; }
  UsedFrames used_frames() const {
    return {logits.dtype,   logits.batch * logits.time,
            logits.classes, logits,
            frames,         batch};
  }

  Logits logits;
  Frames frames;
  Extent batch;
  int64_t blank;  // Not negative.
  bool refuse_probabilities;
};

// What the loss and the alignment take.
struct LabelProblem : FrameProblem {
  static LabelProblem Read(const Call& call);
  Status CheckValues() const;

  Labels labels;
  int64_t columns;  // K
};

}  // namespace seqops::ctc

#endif  // TF_OPS_OPS_CTC_COMMON_INPUTS_H_
