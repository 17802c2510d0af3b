#include "tf_ops/ops/transducer/list/op.h"

#include <algorithm>

namespace seqops::transducer::list {
namespace {

using lattice::kScores;

constexpr Axis kWindowAxis = {5, "window"};

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kScores, {kBatchAxis, kTimeAxis, kPositionAxis, kColumnAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLogitLength));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kLabelLength));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kWindows, {kBatchAxis, kTimeAxis, kWindowAxis}));
  const int64_t in_frame = std::min(
      shapes.size(kPositionAxis),
      shapes.size(call[kWindows].present ? kWindowAxis : kPositionAxis));
  const bool is_known = call[kScores].has_all_sizes() && in_frame != kUnknown;
  shapes.Produce(kCells,
                 {Axis::Fixed(is_known ? call[kScores].Count(0, 2) * in_frame
                                       : kUnknown)});
  shapes.Produce(kCount, {});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerList",
             {kScores, kLogitLength, kLabelLength, kWindows},
             {kCells, kCount},
             {},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Array& windows = call[kWindows];
  return {Grid::Read(call, kScores),
          call[kScores].As<double>(),
          windows.AsInts(),
          call[kScores].shape[3],
          windows.present ? windows.shape[2] : 0,
          call[kCells].Count(),
          call[kCells].As<int64_t>(),
          call[kCount].As<int64_t>()};
}

}  // namespace seqops::transducer::list
