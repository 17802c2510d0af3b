// Aligns each row, and lays the words of all end to end.

#include <algorithm>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/align/cpu/row_aligner.h"
#include "tf_ops/ops/text/align/op.h"
#include "tf_ops/ops/text/common/cpu/rows.h"

namespace seqops::text::align {
namespace {

struct Worker : RowAligner {
  Worker(const Problem& problem, Workspace&) : RowAligner(problem) {}
};

// A row's words have room for one in each place of its text. Until PackWords,
// their `first_byte` and `bytes` count letters in the row.
Status AlignRow(const Problem& problem, int64_t row, RowAligner& aligner) {
  Alignment alignment;
  Frame frame(problem.logits);
  SEQOPS_RETURN_IF_ERROR(aligner.Align(row, row, frame, alignment));
  problem.log_probs[row] = alignment.log_prob;
  problem.word_counts[row] = alignment.words.size();
  int64_t place = problem.texts.rows.Begin(row);
  for (const TimedWord& word : alignment.words) {
    problem.words[place] = {word.source, word.end_of_source - word.source,
                            word.start, word.end};
    problem.confidences[place++] = word.confidence;
  }
  return {};
}

// Moves the rows' words together, and counts their places in bytes.
void PackWords(const Problem& problem) {
  const Texts& texts = problem.texts;
  int64_t count = 0, position = 0, byte = 0;
  const auto byte_at = [&](int64_t later) {
    for (; position < later; ++position)
      byte += texts.vocabulary.in_bytes ? 1 : Utf8Size(texts.codes[position]);
    return byte;
  };
  for (int64_t row = 0; row < texts.batch(); ++row) {
    const int64_t begin = texts.rows.Begin(row);
    for (int64_t i = begin; i < begin + problem.word_counts[row]; ++i) {
      Word word = problem.words[i];
      const int64_t first = begin + word.first_byte;
      word.first_byte = byte_at(first);
      word.bytes = byte_at(first + word.bytes) - word.first_byte;
      problem.words[count] = word;
      problem.confidences[count++] = problem.confidences[i];
    }
  }
  std::fill(problem.words.begin() + count, problem.words.end(), Word{});
  std::fill(problem.confidences.begin() + count, problem.confidences.end(), 0);
}

struct Scratch {
  Scratch(const Problem& problem, int threads, Workspace& workspace)
      : rows(problem, problem.logits.batch,
             WorkersFor((problem.logits.classes + 1000.0) *
                            problem.logits.batch * problem.logits.time,
                        threads),
             workspace) {}

  RowQueue<Worker> rows;
};

Status Run(const Problem& problem, Workspace& workspace, ThreadPool& pool) {
  Scratch scratch(problem, pool.size(), workspace);
  SEQOPS_RETURN_IF_ERROR(RunRows(
      "Aligning the text", scratch.rows, pool,
      [&](int64_t row) { return problem.frames.End(row); },
      [&](int64_t row, Worker& worker) {
        return AlignRow(problem, row, worker);
      }));
  PackWords(problem);
  return {};
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, Scratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::align
