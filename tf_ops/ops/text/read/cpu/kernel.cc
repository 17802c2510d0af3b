// Follows the search of each row with the spelling and the alignment of its
// texts.

#include "tf_ops/ops/text/search/cpu/kernel.h"

#include <algorithm>
#include <cfloat>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/align/cpu/row_aligner.h"
#include "tf_ops/ops/text/read/op.h"
#include "tf_ops/ops/text/spell/cpu/transcript.h"

namespace seqops::text::read {
namespace {

using search::Beam;

Status AddWords(const Problem& problem, int64_t row, Frame& frame,
                View<const int32_t> tokens, spell::Transcript& transcript) {
  const bool class_is_word = problem.settings.class_is_word;
  const spell::SpeltRow spelt(problem.pieces, tokens, class_is_word);
  const align::Task task = {problem,
                            spelt.texts(),
                            class_is_word,
                            /*folding=*/{},
                            problem.punctuation,
                            kMarginForOwnText,
                            /*slack=*/0,
                            /*needs_log_probs=*/false};
  align::Alignment alignment;
  SEQOPS_RETURN_IF_ERROR(
      align::RowAligner(task).Align(/*text=*/0, row, frame, alignment));
  for (const align::TimedWord& word : alignment.words) {
    transcript.AddWord(spelt, word.source, word.end_of_source,
                       {word.start, word.end, word.confidence});
  }
  return {};
}

Status Read(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  const int64_t paths = problem.settings.top_paths, time = problem.logits.time;
  HostVector<spell::Transcript> transcripts(problem.logits.batch * paths);
  std::fill_n(problem.model_scores, transcripts.size(), 0);
  const auto transcribe = [&](int64_t row, Frame& frame,
                              View<const Beam::Text> texts) {
    int64_t i = row * paths;
    for (const Beam::Text& text : texts) {
      const int32_t* const first = problem.tokens + i * time;
      const View<const int32_t> tokens = {
          first, std::find(first, first + time, -1) - first};
      problem.model_scores[i] =
          std::clamp<double>(text.model_score, -FLT_MAX, FLT_MAX);
      spell::Transcript& transcript = transcripts[i++];
      transcript.text = spell::TextOf(problem.pieces.vocabulary, tokens);
      if (!problem.finds_words || transcript.text.empty()) continue;
      SEQOPS_RETURN_IF_ERROR(AddWords(problem, row, frame, tokens, transcript));
    }
    return Status();
  };
  if (!transcripts.empty()) {
    SEQOPS_RETURN_IF_ERROR(
        search::SearchRows(problem, workspace, pool, transcribe));
  }
  return spell::Deliver(*problem.settings.call, transcripts);
}

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  return CatchExhaustion("The search for text",
                         [&] { return Read(problem, workspace, pool); });
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, search::Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::read
