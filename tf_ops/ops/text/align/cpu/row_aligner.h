// Aligns one text after another, and turns each path into words.

#ifndef TF_OPS_OPS_TEXT_ALIGN_CPU_ROW_ALIGNER_H_
#define TF_OPS_OPS_TEXT_ALIGN_CPU_ROW_ALIGNER_H_

#include <cstdint>
#include <optional>

#include "tf_ops/ops/ctc/common/cpu/log_sum.h"
#include "tf_ops/ops/text/align/cpu/word_borders.h"
#include "tf_ops/ops/text/align/cpu/word_times.h"
#include "tf_ops/ops/text/align/cpu/written_text.h"
#include "tf_ops/ops/text/align/op.h"
#include "tf_ops/ops/text/common/cpu/frame.h"

namespace seqops::text::align {

struct Alignment {
  float log_prob;
  // There are none without a path.
  HostVector<TimedWord> words;
};

class RowAligner {
 public:
  // The task must outlive it.
  explicit RowAligner(const Task& task)
      : task_(task),
        vocabulary_(task.texts.vocabulary),
        viterbi_(task.logits, task.blank) {}

  // Aligns the task's text number `text` to a row of its frames, which `frame`
  // reads.
  Status Align(int64_t text, int64_t row, Frame& frame, Alignment& result);

 private:
  bool is_written() const { return task_.folding.size() > 0; }

  Status ReadText(int64_t text);
  // Lists the tokens of the text's spellings. Returns whether they are so few
  // that reading them alone is quicker than reading a frame.
  bool ListFewTokens();
  float BestOf(View<const int32_t> tokens, int64_t row, int64_t time) const;
  ctc::BestPathCost ReadFrames(int64_t row, Frame& frame);
  void ReadWordBorders(int64_t row);
  float Probability(int64_t row, UsedFrame used, int32_t token,
                    Frame& frame) const;
  HostVector<TimedWord> WordsOfThePath(int64_t row, Frame& frame) const;

  const Task& task_;
  const Vocabulary& vocabulary_;
  std::optional<WrittenText> written_;
  std::optional<WordBorders> borders_;
  TidyText text_;
  Spellings spellings_;
  HostVector<UsedFrame> frames_;
  HostVector<int32_t> silent_, tokens_;
  Viterbi viterbi_;
};

}  // namespace seqops::text::align

#endif  // TF_OPS_OPS_TEXT_ALIGN_CPU_ROW_ALIGNER_H_
