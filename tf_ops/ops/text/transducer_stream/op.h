// A stream of a transducer's text. Its search calls the user's model, so a
// chunk has an op on either side of that:
//
//   hotwords, carry = TextResume(state)
//   carry = the search of ../../transducer/search, guided by ../extend
//   next state, final words = TextHandOut(hotwords, carry)
//
// The state's frame, the places where text is cut, and TextHandOut's outputs
// are those of ../stream.

#ifndef TF_OPS_OPS_TEXT_TRANSDUCER_STREAM_OP_H_
#define TF_OPS_OPS_TEXT_TRANSDUCER_STREAM_OP_H_

#include <cstdint>

#include "tf_ops/ops/text/spell/op.h"
#include "tf_ops/ops/text/stream/op.h"
#include "tf_ops/ops/transducer/search/state.h"

namespace seqops::text::transducer_stream {

using transducer::search::IsPossible;
using transducer::search::kNever;
using transducer::search::kStepColumns;

// An array that the one op gives, and the other takes.
struct Passed {
  constexpr Input in() const { return {name, dtype}; }
  constexpr Output out() const { return {name, dtype}; }

  const char* name;
  DType dtype;
};

// [bytes], and [Progress]. The search leaves these as they are.
inline constexpr Passed kHotwords = {"hotwords", DType::kInt32};
inline constexpr Passed kProgress = {"progress", DType::kInt32};
// The carry of a search of one row with S slots: [1], then three of [1, S],
// then [1, S, kStepColumns, N].
inline constexpr Passed kElapsed = {"elapsed", DType::kInt32};
inline constexpr Passed kAhead = {"ahead", DType::kInt32};
inline constexpr Passed kScores = {"scores", DType::kFloat64};
inline constexpr Passed kKeys = {"keys", DType::kInt64};
inline constexpr Passed kSteps = {"steps", DType::kInt32};
// [1, S, cells] The guide's prefixes.
inline constexpr Passed kNotes = {"notes", DType::kInt32};
// [cells] The bits of the predictor's outputs and states.
inline constexpr Passed kMemory = {"memory", DType::kInt32};

// It stands for all settings, so that another reader's state is refused.
inline constexpr Attr<int64_t> kFingerprint = {"fingerprint", 0};

// What has been handed out. Each slot's tokens begin with the last such word.
struct Progress {
  double score = 0;
  int32_t tokens = 0;
  int32_t is_in_a_long_word = 0;
};

namespace resume {

// It takes stream::kState, and kMemory as it is before the first frame.
inline constexpr Input kFirstMemory = {"first_memory", DType::kInt32};
inline constexpr Attr<int64_t> kSlotCount = {"slot_count", 1};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call) { return {&call}; }
  Status CheckValues() const { return {}; }
  bool empty() const { return false; }

  const Call* call;
};

}  // namespace resume

namespace hand_out {

// [1, S] each: what a slot's text so far adds to its score, and the whole score
// of its text if that ends here.
inline constexpr Input kTerms = {"terms", DType::kFloat64};
inline constexpr Input kResults = {"results", DType::kFloat64};

// Whether a hypothesis may take over another's early words. Under a pattern it
// may not, since the rest of its text need not go with those.
inline constexpr Attr<bool> kMaySplice = {"may_splice", true};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return false; }

  View<const int32_t> Column(int64_t slot, int column) const {
    return steps.Slice((slot * kStepColumns + column) * width, width);
  }

  const Call* call;
  spell::Wording wording;
  int64_t slots, width;
  View<const int32_t> steps;
  const double *scores, *terms, *results;
};

}  // namespace hand_out
}  // namespace seqops::text::transducer_stream

#endif  // TF_OPS_OPS_TEXT_TRANSDUCER_STREAM_OP_H_
