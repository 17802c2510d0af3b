// Greedy search and beam search of a transducer. They call the user's model, so
// the loop is the framework's, and these three ops do all the rest:
//
//   state, lists = Start(lengths, the last call's carry)
//   while cell_count > 0:
//     logits = join(frames[cell_frames], memories[cell_memories])
//     state, lists, step = Round(state, logits)
//     memories[targets] = predict(tokens, memories[sources])
//   tokens, the next carry = End(state, all steps)
//
// Each of B rows has S slots for hypotheses, and S memories: places where the
// framework keeps the predictor's output and state. Hypotheses with the same
// parent share its memory until they take a token. At the start, slot s has
// memory s.
//
// Each list has a fixed size, with the entries that count at its front. The
// framework may cut it there, to spare the model work. Or it may run the model
// on all of it, and so never wait to learn a count. The surplus targets are
// B * S, for which it then needs one spare memory.
//
// In a beam's round, the hypotheses in a row's earliest frame take the blank or
// a token, and the others wait. Hypotheses with the same tokens in the same
// frame are added up. In a greedy round, a row skips its next blanks and takes
// the token after them. Rows do not wait for each other.

#ifndef TF_OPS_OPS_TRANSDUCER_SEARCH_OP_H_
#define TF_OPS_OPS_TRANSDUCER_SEARCH_OP_H_

#include <cstdint>

#include "tf_ops/ops/transducer/common/cells.h"
#include "tf_ops/ops/transducer/search/state.h"

namespace seqops::transducer::search {

inline constexpr int64_t kMostSlots = 4096, kWidestWindow = 64;

// 0 is a beam. Otherwise the search is greedy, S is 1, and a round joins up to
// this many frames of a row.
inline constexpr Attr<int64_t> kGreedyWindow = {"greedy_window", 0};

// The state: [B, Row] and [B, S, Slot]. The ops use int64 in the loop, since
// TensorFlow would move int32 between a GPU and the host in every round.
inline constexpr Input kRows = Input{"rows", DType::kInt64}.PaddedWith(0);
inline constexpr Input kSlots = Input{"slots", DType::kInt64}.PaddedWith(0);

// Start and Round both have these outputs.
inline constexpr Output kNextRows = {"next_rows", DType::kInt64};
inline constexpr Output kNextSlots = {"next_slots", DType::kInt64};
// [B, S, Step]. Start's has no token.
inline constexpr Output kStep = {"step", DType::kInt64};
// Two lists of the cells to join next: an index among the B * T frames, and one
// among the memories.
inline constexpr Output kCellFrames = {"cell_frames", DType::kInt64};
inline constexpr Output kCellMemories = {"cell_memories", DType::kInt64};
inline constexpr Output kCellCount = {"cell_count", DType::kInt64};
// The most tokens of any hypothesis.
inline constexpr Output kLongest = {"longest", DType::kInt64};
// [B, S] each, for a guide such as ../../text/extend: the slot that a
// hypothesis came from, its new token or -1, and its row of the next logits or
// one of the two values below.
inline constexpr Output kParents = {"parents", DType::kInt32};
inline constexpr Output kNewTokens = {"new_tokens", DType::kInt32};
inline constexpr Output kPlaces = {"places", DType::kInt32};
inline constexpr int32_t kWaits = -1, kIsEmpty = -2;

struct Outputs {
  static Outputs Read(const Call& call);

  SEQOPS_HOST_DEVICE bool is_greedy() const { return greedy_window > 0; }
  // The most cells of one slot.
  SEQOPS_HOST_DEVICE int64_t window() const {
    return is_greedy() ? greedy_window : 1;
  }

  int64_t greedy_window;
  State state;
  Step* steps;
  int64_t *cell_frames, *cell_memories, *cell_count, *longest;
  int32_t *parents, *new_tokens, *places;
};

// [B, S, columns, N]: each slot's tokens since the first call, padded with -1,
// and then the next fields of their Steps.
inline constexpr Input kPastSteps =
    Input{"past_steps", {"Tpast_steps", {DType::kInt32}}}.Optional().PaddedWith(
        -1);

struct PastSteps {
  static PastSteps Read(const Call& call);

  SEQOPS_HOST_DEVICE const int32_t* Of(int64_t slot, int64_t column) const {
    return values + (slot * columns + column) * width;
  }

  int64_t columns, width;
  const int32_t* values;
};

namespace start {

// [B, T, E]. Only its shape is read.
inline constexpr Input kEncoded = {"encoded", {"T", kAllTypes}};
// [B]
inline constexpr Input kEncodedLength =
    Input{"encoded_length", {"Tencoded_length", kIntTypes}}
        .Optional()
        .PaddedWith(0);
// These and kPastSteps are the carry, as End gives it.
inline constexpr Input kElapsed =
    Input{"elapsed", {"Telapsed", {DType::kInt32}}}.Optional();
inline constexpr Input kAhead =
    Input{"ahead", {"Tahead", {DType::kInt32}}}.Optional();
inline constexpr Input kScores =
    Input{"scores", {"Tscores", {DType::kFloat64}}}.Optional();
inline constexpr Input kKeys =
    Input{"keys", {"Tkeys", {DType::kInt64}}}.Optional();

// S
inline constexpr Attr<int64_t> kSlotCount = {"slot_count", 1};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  // Even an empty batch has its counts.
  bool empty() const { return false; }

  Extent rows, time;
  Ints lengths, elapsed, ahead, keys;
  const double* scores;
  PastSteps past;
  Outputs out;
};

}  // namespace start

namespace round {

// It takes the state, and [M, C + D] kLogits for the cells that were listed.

// [D]. The frames that a step may take.
inline constexpr Input kDurations =
    Input{"durations", {"Tdurations", {DType::kInt64}}}.Optional();
// A guide's advice. [B, S, K]: the tokens to try, or -1. Without it, a
// hypothesis tries its S + 1 likeliest classes.
inline constexpr Input kChoices =
    Input{"choices", {"Tchoices", {DType::kInt32}}}.Optional();
// [B, S, 1 + K, kRankings]: what each ranking adds to the score of a hypothesis
// as it is, and after each choice.
inline constexpr Input kTerms =
    Input{"terms", {"Tterms", {DType::kFloat64}}}.Optional();
inline constexpr int kRankings = 3;

// Three lists of the new tokens: each one, the memory from before it, and the
// memory for after it.
inline constexpr Output kTokens = {"tokens", DType::kInt32};
inline constexpr Output kSources = {"sources", DType::kInt64};
inline constexpr Output kTargets = {"targets", DType::kInt64};
inline constexpr Output kTokenCount = {"token_count", DType::kInt64};

// Whether a token also takes a frame, if there are no durations.
inline constexpr Attr<bool> kModified = {"modified", false};
inline constexpr Attr<int64_t> kMaxTokensPerFrame = {"max_tokens_per_frame",
                                                     10};
// It is taken from the blank's logit.
inline constexpr Attr<float> kBlankPenalty = {"blank_penalty", 0};
// Without this, the op takes the logarithm of each value.
inline constexpr Attr<bool> kFromLogits = {"from_logits", true};
// How many slots a guide's second and third rankings fill, each from what the
// rankings before it have left. The first one has the other slots.
inline constexpr Attr<int64_t> kSecondWidth = {"second_width", 0};
inline constexpr Attr<int64_t> kThirdWidth = {"third_width", 0};
// How far behind the best a hypothesis may fall in the first two rankings.
inline constexpr Attr<float> kThreshold = {"threshold", kLargestWeight};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  // End raises the errors for what the rounds have found.
  Status CheckValues() const { return {}; }
  bool empty() const { return false; }

  SEQOPS_HOST_DEVICE int64_t Duration(int64_t number) const {
    return Clamp(durations[number], 0, kLongestDuration);
  }
  SEQOPS_HOST_DEVICE int WidthOf(int ranking) const {
    return ranking == 0   ? in.slots_in_row - second_width - third_width
           : ranking == 1 ? second_width
                          : third_width;
  }

  State in;
  Logits logits;
  int64_t cells;  // M
  const int64_t* durations;
  bool modified, from_logits, refuse_probabilities, is_guided;
  int64_t max_tokens_per_frame;
  float blank_penalty, threshold;
  // K: how many tokens a hypothesis may try.
  int tries;
  int second_width, third_width;
  const int32_t* choices;
  const double* terms;

  Outputs out;
  int32_t* tokens;
  int64_t *sources, *targets, *token_count;
};

}  // namespace round

namespace end {

// It takes the state, and kPastSteps.

// [rounds, B, S, Step]
inline constexpr Input kSteps = {"steps", DType::kInt64};
// [anything, N]. Only its shape is read, which gives the results their width.
// With kLongest or more, no token is cut off.
inline constexpr Input kWidth = {"width", DType::kInt64};
// A guide's verdict, [B, S] each: keys that are equal for equal results, and
// what each result adds to its score.
inline constexpr Input kResultKeys =
    Input{"result_keys", {"Tresult_keys", {DType::kInt64}}}.Optional();
inline constexpr Input kEndings =
    Input{"endings", {"Tendings", {DType::kFloat64}}}.Optional();

// Each row's best result: [B, N], [B, N], [B], [B] and its slot, [B]. A row
// that has met NaN gets NaN, and -1 throughout. One with no result gets -inf.
inline constexpr Output kTokens = {"tokens", DType::kInt32};
inline constexpr Output kFrames = {"frames", DType::kInt32};
inline constexpr Output kLengths = {"lengths", DType::kInt32};
inline constexpr Output kBestScores = {"best_scores", DType::kFloat32};
inline constexpr Output kBest = {"best", DType::kInt64};
// [B, S]: the score of each slot's result. Of equal results the best has their
// sum, and the others have kNever.
inline constexpr Output kResults = {"results", DType::kFloat64};
// The carry. [B]: the frames since the first call. [B, S] each: how far a
// hypothesis has got past them, its score, its key and its memory. Then the
// next call's kPastSteps.
inline constexpr Output kElapsed = {"elapsed", DType::kInt32};
inline constexpr Output kAhead = {"ahead", DType::kInt32};
inline constexpr Output kScores = {"scores", DType::kFloat64};
inline constexpr Output kKeys = {"keys", DType::kInt64};
inline constexpr Output kMemories = {"memories", DType::kInt64};
inline constexpr Output kAllSteps = {"all_steps", DType::kInt32};

// How many fields of each Step go into kAllSteps.
inline constexpr Attr<int64_t> kColumns = {"columns", 0};

const Op& Definition();

struct Problem {
  static Problem Read(const Call& call);
  Status CheckValues() const;
  bool empty() const { return in.batch == 0; }

  SEQOPS_HOST_DEVICE Findings FindingsOfAllRows() const {
    Findings all = {};
    for (int64_t row = 0; row < in.batch; ++row) all.Add(in.rows[row].findings);
    return all;
  }

  State in;
  int64_t rounds, width, columns;
  const Step* steps;
  PastSteps past;
  Ints result_keys;
  const double* endings;

  int32_t *tokens, *frames, *lengths;
  float* best_scores;
  int64_t* best;
  int32_t *elapsed, *ahead;
  double* scores;
  int64_t *keys, *memories;
  int32_t* all_steps;
  double* results;
};

}  // namespace end
}  // namespace seqops::transducer::search

#endif  // TF_OPS_OPS_TRANSDUCER_SEARCH_OP_H_
