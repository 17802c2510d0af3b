#include "tf_ops/ops/transducer/search/op.h"

#include <algorithm>
#include <vector>

namespace seqops::transducer::search {
namespace {

// The axes before these are those of common/cells.h.
constexpr Axis kSlotAxis = Axis::NeverPadded(5, "slots");
constexpr Axis kFeatureAxis = {6, "features"};
constexpr Axis kCellAxis = {7, "cells"};
constexpr Axis kDurationAxis = Axis::NeverPadded(8, "durations");
constexpr Axis kChoiceAxis = Axis::NeverPadded(9, "choices");
constexpr Axis kTermAxis = Axis::NeverPadded(10, "1 + choices");
constexpr Axis kRoundAxis = {11, "rounds"};
constexpr Axis kPastAxis = {12, "past tokens"};
constexpr Axis kTokenAxis = {13, "tokens"};
constexpr Axis kAnyAxis = {14, "anything"};

constexpr Axis kRowWords = Axis::Fixed(kWordsOf<Row>);
constexpr Axis kSlotWords = Axis::Fixed(kWordsOf<Slot>);
constexpr Axis kStepWords = Axis::Fixed(kWordsOf<Step>);

template <typename T>
Status ExpectRange(const char* name, T value, double least, double most) {
  if (value >= least && value <= most) return {};
  return Status::Invalid(name, " is ", value, ", but must be from ", least,
                         " to ", most, ".");
}

template <typename T>
Status ExpectRange(const Call& call, const Attr<T>& attr, double least,
                   double most) {
  return ExpectRange(attr.name, call[attr], least, most);
}

Status ExpectSize(const ShapeInference& shapes, const Axis& axis, double least,
                  double most) {
  if (shapes.size(axis) == kUnknown) return {};
  return ExpectRange(Concat("The number of ", axis.name).c_str(),
                     shapes.size(axis), least, most);
}

Status ExpectState(ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kRows, {kBatchAxis, kRowWords}));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kSlots, {kBatchAxis, kSlotAxis, kSlotWords}));
  return ExpectSize(shapes, kSlotAxis, 1, kMostSlots);
}

State ReadState(const Array& rows, const Array& slots) {
  return {slots.shape[0], slots.shape[1], rows.As<Row>(), slots.As<Slot>()};
}

Status ExpectPastSteps(ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kPastSteps, {kBatchAxis, kSlotAxis, kColumnAxis, kPastAxis}));
  SEQOPS_RETURN_IF_ERROR(ExpectSize(shapes, kPastAxis, 0, kLargestIndex));
  return ExpectSize(shapes, kColumnAxis, 2, kStepColumns);
}

// The axis of a list that has this many entries for each slot of the batch.
Axis ListAxis(const ShapeInference& shapes, int64_t slots, int64_t each) {
  const int64_t batch = shapes.size(kBatchAxis);
  return Axis::Fixed(
      batch == kUnknown || slots == kUnknown ? kUnknown : batch * slots * each);
}

// Describes the outputs that Start and Round share.
Status ProduceOutputs(const Call& call, ShapeInference& shapes, int64_t slots) {
  SEQOPS_RETURN_IF_ERROR(ExpectRange(call, kGreedyWindow, 0, kWidestWindow));
  if (call[kGreedyWindow] > 0 && slots > 1) {
    return Status::Invalid("Greedy search has one slot, and not ", slots, ".");
  }
  const Axis cells =
      ListAxis(shapes, slots, std::max<int64_t>(call[kGreedyWindow], 1));
  if (cells.fixed_size > kLargestIndex) {
    return Status::Invalid("A round of a search may join at most ",
                           kLargestIndex, " cells.");
  }
  const Axis slot_axis = Axis::Fixed(slots);
  shapes.Produce(kNextRows, {kBatchAxis, kRowWords});
  shapes.Produce(kNextSlots, {kBatchAxis, slot_axis, kSlotWords});
  shapes.Produce(kStep, {kBatchAxis, slot_axis, kStepWords});
  shapes.Produce(kCellFrames, {cells});
  shapes.Produce(kCellMemories, {cells});
  shapes.Produce(kCellCount, {});
  shapes.Produce(kLongest, {});
  for (const Output& output : {kParents, kNewTokens, kPlaces}) {
    shapes.Produce(output, {kBatchAxis, slot_axis});
  }
  return {};
}

std::vector<Output> SharedOutputsAnd(std::vector<Output> own) {
  own.insert(own.begin(),
             {kNextRows, kNextSlots, kStep, kCellFrames, kCellMemories,
              kCellCount, kLongest, kParents, kNewTokens, kPlaces});
  return own;
}

int64_t LastSize(const Array& array) {
  return array.present ? array.shape.back() : 0;
}

}  // namespace

Outputs Outputs::Read(const Call& call) {
  return {call[kGreedyWindow],
          ReadState(call[kNextRows], call[kNextSlots]),
          call[kStep].As<Step>(),
          call[kCellFrames].As<int64_t>(),
          call[kCellMemories].As<int64_t>(),
          call[kCellCount].As<int64_t>(),
          call[kLongest].As<int64_t>(),
          call[kParents].As<int32_t>(),
          call[kNewTokens].As<int32_t>(),
          call[kPlaces].As<int32_t>()};
}

PastSteps PastSteps::Read(const Call& call) {
  const Array& past = call[kPastSteps];
  return {past.present ? past.shape[2] : 0, LastSize(past),
          past.As<const int32_t>()};
}

namespace start {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectRange(call, kSlotCount, 1, kMostSlots));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kEncoded, {kBatchAxis, kTimeAxis, kFeatureAxis}));
  // That leaves room to add a duration to any frame.
  SEQOPS_RETURN_IF_ERROR(ExpectSize(shapes, kTimeAxis, 0, kLargestIndex / 2));
  SEQOPS_RETURN_IF_ERROR(shapes.ExpectLengths(kEncodedLength));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kElapsed, {kBatchAxis}));
  for (const Input& input : {kAhead, kScores, kKeys}) {
    SEQOPS_RETURN_IF_ERROR(shapes.Expect(input, {kBatchAxis, kSlotAxis}));
  }
  SEQOPS_RETURN_IF_ERROR(ExpectPastSteps(shapes));
  const int64_t carried = shapes.size(kSlotAxis);
  if (carried != kUnknown && carried != call[kSlotCount]) {
    return Status::Invalid("carry is from a search with beam_width ", carried,
                           ".");
  }
  return ProduceOutputs(call, shapes, call[kSlotCount]);
}

}  // namespace

const Op& Definition() {
  static const Op* const op = new Op{
      "SeqOps>TransducerSearchStart",
      {kEncoded, kEncodedLength, kElapsed, kAhead, kScores, kKeys, kPastSteps},
      SharedOutputsAnd({}),
      {kSlotCount, kGreedyWindow},
      Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const Shape& shape = call[kEncoded].shape;
  return {call.ExtentOf(kBatchAxis.id, shape[0]),
          call.ExtentOf(kTimeAxis.id, shape[1]),
          call[kEncodedLength].AsInts(),
          call[kElapsed].AsInts(),
          call[kAhead].AsInts(),
          call[kKeys].AsInts(),
          call[kScores].As<const double>(),
          PastSteps::Read(call),
          Outputs::Read(call)};
}

Status Problem::CheckValues() const {
  return CheckLengths(kEncodedLength.name, lengths, rows.bound, time.in_use(),
                      "frames in encoded");
}

}  // namespace start

namespace round {
namespace {

Status ExpectAdvice(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kChoices, {kBatchAxis, kSlotAxis, kChoiceAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(
      kTerms, {kBatchAxis, kSlotAxis, kTermAxis, Axis::Fixed(kRankings)}));
  if (call[kChoices].present != call[kTerms].present ||
      (call[kChoices].present && call[kGreedyWindow] > 0)) {
    return Status::Invalid("choices and terms go together, and with a beam.");
  }
  if (!call[kChoices].present) return {};
  SEQOPS_RETURN_IF_ERROR(ExpectSize(shapes, kChoiceAxis, 0, kMostSlots));
  const int64_t choices = shapes.size(kChoiceAxis);
  if (choices != kUnknown) {
    SEQOPS_RETURN_IF_ERROR(
        ExpectSize(shapes, kTermAxis, 1 + choices, 1 + choices));
  }
  const int64_t slots = shapes.size(kSlotAxis);
  const int64_t spare = (slots == kUnknown ? kMostSlots : slots) - 1;
  SEQOPS_RETURN_IF_ERROR(ExpectRange(call, kSecondWidth, 0, spare));
  SEQOPS_RETURN_IF_ERROR(
      ExpectRange(call, kThirdWidth, 0, spare - call[kSecondWidth]));
  return ExpectRange(call, kThreshold, 0, kThreshold.default_value);
}

Status Infer(const Call& call, ShapeInference& shapes) {
  SEQOPS_RETURN_IF_ERROR(ExpectState(shapes));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kLogits, {kCellAxis, kLogitAxis}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kDurations, {kDurationAxis}));
  SEQOPS_RETURN_IF_ERROR(
      ExpectSize(shapes, kDurationAxis, 0, kLongestDuration + 1));
  SEQOPS_RETURN_IF_ERROR(ExpectClasses(
      call, shapes, call[kDurations].present ? shapes.size(kDurationAxis) : 0));
  SEQOPS_RETURN_IF_ERROR(ExpectSize(shapes, kLogitAxis, 1, kLargestIndex));
  SEQOPS_RETURN_IF_ERROR(ExpectAdvice(call, shapes));
  SEQOPS_RETURN_IF_ERROR(ExpectRange(call, kMaxTokensPerFrame, 1, 1000));
  SEQOPS_RETURN_IF_ERROR(ExpectRange(call, kBlankPenalty, 0, kLargestOption));
  const int64_t slots = shapes.size(kSlotAxis);
  SEQOPS_RETURN_IF_ERROR(ProduceOutputs(call, shapes, slots));
  for (const Output& output : {kTokens, kSources, kTargets}) {
    shapes.Produce(output, {ListAxis(shapes, slots, 1)});
  }
  shapes.Produce(kTokenCount, {});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerSearchRound",
             {kRows, kSlots, kLogits, kDurations, kChoices, kTerms},
             SharedOutputsAnd({kTokens, kSources, kTargets, kTokenCount}),
             {kGreedyWindow, kBlankIndex, kModified, kMaxTokensPerFrame,
              kBlankPenalty, kFromLogits, kRefuseProbabilities, kSecondWidth,
              kThirdWidth, kThreshold},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  const State in = ReadState(call[kRows], call[kSlots]);
  const Logits logits = Logits::Read(call, LastSize(call[kDurations]));
  const bool is_guided = call[kChoices].present;
  const int64_t likeliest = call[kGreedyWindow] > 0
                                ? 1
                                : std::min(in.slots_in_row + 1, logits.classes);
  return {in,
          logits,
          call[kLogits].shape[0],
          call[kDurations].As<const int64_t>(),
          call[kModified],
          call[kFromLogits],
          call[kRefuseProbabilities],
          is_guided,
          call[kMaxTokensPerFrame],
          call[kBlankPenalty],
          call[kThreshold],
          int(is_guided ? LastSize(call[kChoices]) : likeliest),
          int(is_guided ? call[kSecondWidth] : 0),
          int(is_guided ? call[kThirdWidth] : 0),
          call[kChoices].As<const int32_t>(),
          call[kTerms].As<const double>(),
          Outputs::Read(call),
          call[kTokens].As<int32_t>(),
          call[kSources].As<int64_t>(),
          call[kTargets].As<int64_t>(),
          call[kTokenCount].As<int64_t>()};
}

}  // namespace round

namespace end {
namespace {

Status Infer(const Call& call, ShapeInference& shapes) {
  const Axes slots = {kBatchAxis, kSlotAxis};
  SEQOPS_RETURN_IF_ERROR(ExpectState(shapes));
  SEQOPS_RETURN_IF_ERROR(
      shapes.Expect(kSteps, {kRoundAxis, kBatchAxis, kSlotAxis, kStepWords}));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kWidth, {kAnyAxis, kTokenAxis}));
  SEQOPS_RETURN_IF_ERROR(ExpectSize(shapes, kTokenAxis, 0, kLargestIndex));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kResultKeys, slots));
  SEQOPS_RETURN_IF_ERROR(shapes.Expect(kEndings, slots));
  SEQOPS_RETURN_IF_ERROR(ExpectRange(call, kColumns, 0, kStepColumns));
  SEQOPS_RETURN_IF_ERROR(ExpectPastSteps(shapes));
  SEQOPS_RETURN_IF_ERROR(
      ExpectSize(shapes, kColumnAxis, call[kColumns], kStepColumns));
  for (const Output& output : {kTokens, kFrames}) {
    shapes.Produce(output, {kBatchAxis, kTokenAxis});
  }
  for (const Output& output : {kLengths, kBestScores, kBest, kElapsed}) {
    shapes.Produce(output, {kBatchAxis});
  }
  for (const Output& output : {kResults, kAhead, kScores, kKeys, kMemories}) {
    shapes.Produce(output, slots);
  }
  shapes.Produce(kAllSteps, {kBatchAxis, kSlotAxis, Axis::Fixed(call[kColumns]),
                             kTokenAxis});
  return {};
}

}  // namespace

const Op& Definition() {
  static const Op* const op =
      new Op{"SeqOps>TransducerSearchEnd",
             {kRows, kSlots, kSteps, kWidth, kPastSteps, kResultKeys, kEndings},
             {kTokens, kFrames, kLengths, kBestScores, kBest, kElapsed, kAhead,
              kScores, kKeys, kMemories, kAllSteps, kResults},
             {kColumns},
             Infer};
  return *op;
}

Problem Problem::Read(const Call& call) {
  return {ReadState(call[kRows], call[kSlots]),
          call[kSteps].shape[0],
          LastSize(call[kWidth]),
          call[kColumns],
          call[kSteps].As<const Step>(),
          PastSteps::Read(call),
          call[kResultKeys].AsInts(),
          call[kEndings].As<const double>(),
          call[kTokens].As<int32_t>(),
          call[kFrames].As<int32_t>(),
          call[kLengths].As<int32_t>(),
          call[kBestScores].As<float>(),
          call[kBest].As<int64_t>(),
          call[kElapsed].As<int32_t>(),
          call[kAhead].As<int32_t>(),
          call[kScores].As<double>(),
          call[kKeys].As<int64_t>(),
          call[kMemories].As<int64_t>(),
          call[kAllSteps].As<int32_t>(),
          call[kResults].As<double>()};
}

Status Problem::CheckValues() const {
  for (int64_t row = 0; row < in.batch; ++row) {
    const Findings& found = in.rows[row].findings;
    const int32_t place = found.negative_place;
    if (place == 0) continue;
    return Status::Invalid(
        "probabilities: row ", row, place > 0 ? ", class " : ", duration ",
        place > 0 ? place - 1 : -1 - place, " is ", found.negative_value,
        ", but may not be negative. If these are logits, leave out "
        "from_logits=False.");
  }
  return FindingsOfAllRows().ShowProbabilities() ? ProbabilitiesError()
                                                 : Status();
}

}  // namespace end
}  // namespace seqops::transducer::search
