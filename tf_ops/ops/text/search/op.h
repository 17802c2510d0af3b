// CTC beam search for the best texts under a language model, a lexicon, a
// pattern and hotwords. docs/text.md defines the score.
// ../words describes the tables of words, and ../tables makes them.

#ifndef TF_OPS_OPS_TEXT_SEARCH_OP_H_
#define TF_OPS_OPS_TEXT_SEARCH_OP_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "tf_ops/core/ragged.h"
#include "tf_ops/ops/text/words/hotwords.h"

namespace seqops::text::search {

// The columns of a pattern. The others belong to letters.
inline constexpr int32_t kAcceptsColumn = 0;
inline constexpr int32_t kSpaceColumn = 1;

// A threshold of kLargestWeight is infinite, so that a graph can hold it under
// enable_check_numerics.
struct Weights {
  double alpha, beta, unknown_offset, hotword_score, beam_threshold;
};

// [C] If the model is one of tokens, each class's id in it. It is 0 for a class
// that the model lacks, and negative for one that does not count.
inline constexpr Input kTokenIds =
    Input{"token_ids", {"Ttoken_ids", {DType::kInt32}}}.Optional();
// [states][columns] The next state, or -1. The first state is the start.
inline constexpr Input kPattern = {"pattern", DType::kInt32};
// [Weights]
inline constexpr Input kWeights = {"weights", DType::kFloat64};

// [bytes] More hotwords, as a list for each row or as one for all.
inline constexpr Input kHotwords =
    Input{"hotwords", {"Thotwords", {DType::kInt32}}}.Optional();
// [B] Where each row's list ends.
inline constexpr Input kHotwordLimits =
    Input{"hotword_limits", {"Thotword_limits", {DType::kInt64}}}.Optional();

inline constexpr Attr<int64_t> kBeamWidth = {"beam_width", 100};
inline constexpr Attr<int64_t> kTopPaths = {"top_paths", 1};
// Unless the word is a hotword's, each letter after the first free_letters adds
// letter_log_prob to rare_log_prob.
inline constexpr Attr<float> kFreeLetters = {"free_letters", 0};
inline constexpr Attr<float> kLetterLogProb = {"letter_log_prob", 0};

// [B, top_paths, T] Tokens that spell each text, padded with -1.
inline constexpr Output kTokens = {"tokens", DType::kInt32};
// [B, top_paths]
inline constexpr Output kScores = {"scores", DType::kFloat32};

const Op& Definition();

// All of a call but its frames and outputs.
struct Settings {
  // Its inputs and attributes, which other ops take too. It uses the axes up to
  // kFirstOtherAxis.
  static std::vector<Input> Inputs();
  static std::vector<AnyAttr> Attrs();
  static constexpr int kFirstOtherAxis =
      kFirstFreeAxis + 10 + HotwordSources::kAxes;
  static Status Expect(const Call& call, ShapeInference& shapes);
  // For an op that has no frames, and so leaves out their inputs and
  // attributes.
  static std::vector<Input> Tables();
  static std::vector<AnyAttr> TableAttrs();
  static Status ExpectTables(ShapeInference& shapes);

  static Settings Read(const Call& call);
  Status CheckValues() const;
  // Adds a list of hotwords. The tables then lie in `storage`.
  Status AddHotwords(View<const int32_t> list,
                     std::unique_ptr<Hotwords>& storage);

  const Call* call;
  Vocabulary vocabulary;
  View<const uint32_t> language_model;
  WordTables tables;
  Matrix<const int32_t> pattern;
  Weights weights;
  double rare_log_prob, free_letters, letter_log_prob;
  int64_t beam_width, top_paths;
  bool has_lexicon, class_is_word;
  View<const int32_t> twins, token_ids;
};

// The hotwords that a call brings.
struct CallHotwords {
  static Status Expect(ShapeInference& shapes);
  static CallHotwords Read(const Call& call, Extent batch);
  Status CheckValues() const;

  bool rows_differ() const { return rows.limits.present; }
  // Does Settings::AddHotwords with a row's list, which is that of all rows
  // unless they differ.
  Status AddTo(Settings& settings, int64_t row,
               std::unique_ptr<Hotwords>& storage) const;

  View<const int32_t> lists;
  RaggedRows rows;
};

struct Problem : ctc::FrameProblem {
  static Problem Read(const Call& call);
  Status CheckValues() const;

  Settings settings;
  CallHotwords hotwords;
  int32_t* tokens;
  float* scores;
};

}  // namespace seqops::text::search

#endif  // TF_OPS_OPS_TEXT_SEARCH_OP_H_
