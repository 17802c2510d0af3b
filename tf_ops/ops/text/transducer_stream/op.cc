#include "tf_ops/ops/text/transducer_stream/op.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/ops/transducer/search/op.h"

namespace seqops::text::transducer_stream {
namespace {

constexpr Axis Free(int i, const char* name) {
  return Axis::NeverPadded(kFirstFreeAxis + i, name);
}
constexpr Axis kOne = Axis::Fixed(1), kColumns = Axis::Fixed(kStepColumns);
constexpr Axis kProgressCells = Axis::Fixed(sizeof(Progress) / sizeof(int32_t));
constexpr Axis kMemoryAxis = Free(0, "memory");

}  // namespace

namespace resume {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(stream::kState, {Free(1, "cells")}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kFirstMemory, {kMemoryAxis}));
  constexpr int64_t kMost = transducer::search::kMostSlots;
  if (call[kSlotCount] < 1 || call[kSlotCount] > kMost) {
    return Status::Invalid("slot_count must be from 1 to ", kMost, ".");
  }
  const Axis slots = Axis::Fixed(call[kSlotCount]),
             found = Axis::FoundByKernel();
  shapes.Produce(kHotwords.out(), {found});
  shapes.Produce(kProgress.out(), {kProgressCells});
  shapes.Produce(kElapsed.out(), {kOne});
  for (const Passed& array : {kAhead, kScores, kKeys}) {
    shapes.Produce(array.out(), {kOne, slots});
  }
  shapes.Produce(kSteps.out(), {kOne, slots, kColumns, found});
  shapes.Produce(kNotes.out(), {kOne, slots, found});
  shapes.Produce(kMemory.out(), {kMemoryAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TextResume",
      {stream::kState, kFirstMemory},
      {kHotwords.out(), kProgress.out(), kElapsed.out(), kAhead.out(),
       kScores.out(), kKeys.out(), kSteps.out(), kNotes.out(), kMemory.out()},
      {kSlotCount, kFingerprint},
      Infer};
  return *op;
}

}  // namespace resume

namespace hand_out {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  const Axis slots = Free(1, "slots");
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kHotwords.in(), {Free(2, "bytes")}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kProgress.in(), {kProgressCells}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kElapsed.in(), {kOne}));
  for (const Input& input :
       {kAhead.in(), kScores.in(), kKeys.in(), kTerms, kResults}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {kOne, slots}));
  }
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kSteps.in(), {kOne, slots, kColumns, Free(3, "tokens")}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kNotes.in(), {kOne, slots, Free(4, "cells")}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kMemory.in(), {kMemoryAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(stream::kLast, {}));
  SEQOPS_RETURN_IF_ERROR(Vocabulary::Expect(shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kPunctuation, {Free(5, "marks")}));
  stream::ProduceChunk(call, shapes);
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TextHandOut",
      {kHotwords.in(), kProgress.in(), kElapsed.in(), kAhead.in(), kScores.in(),
       kKeys.in(), kSteps.in(), kNotes.in(), kMemory.in(), kTerms, kResults,
       stream::kLast, kLetters, kPieceLimits, kPunctuation},
      stream::ChunkOutputs(),
      {kFingerprint, kMaySplice, kInBytes, kSplits, kClassIsWord,
       stream::kLongestWord, stream::kGivesDetails},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Array& steps = call[kSteps.in()];
  return {&call,
          {Vocabulary::Read(call), call[kClassIsWord],
           RowsOf<int32_t>(call[kPunctuation])},
          steps.shape[1],
          steps.shape[3],
          {steps.As<const int32_t>(), steps.Count()},
          call[kScores.in()].As<const double>(),
          call[kTerms].As<const double>(),
          call[kResults].As<const double>()};
}

Status Problem::CheckValues() const {
  for (int64_t slot = 0; slot < slots; ++slot) {
    if (std::isnan(scores[slot])) {
      return Status::Invalid(
          "The scores are NaN, since the model gave NaN or +inf for a frame of "
          "this chunk.");
    }
    for (const int32_t token : Column(slot, 0)) {
      if (token < wording.vocabulary.classes()) continue;
      return Status::Invalid("steps has the token ", token,
                             ", for which piece_limits has no class.");
    }
  }
  return wording.vocabulary.CheckValues();
}

}  // namespace hand_out
}  // namespace seqops::text::transducer_stream
