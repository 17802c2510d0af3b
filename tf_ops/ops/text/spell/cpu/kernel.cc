// Spelling runs on one thread, since it takes far less time than finding the
// tokens did.

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/spell/cpu/transcript.h"
#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::spell {
namespace {

Status Spell(const Problem& problem) {
  HostVector<Transcript> transcripts(problem.batch);
  HostVector<int32_t> tokens;
  HostVector<Transcript::Time> times;
  for (int64_t row = 0, i = 0; row < problem.batch; ++row) {
    tokens.clear();
    times.clear();
    for (; i < (row + 1) * problem.width; ++i) {
      if (problem.tokens[i] < 0) continue;
      tokens.push_back(problem.tokens[i]);
      times.push_back(problem.has_times
                          ? Transcript::Time{problem.starts[i], problem.ends[i],
                                             problem.probabilities[i]}
                          : Transcript::Time{});
    }
    transcripts[row].text = TextOf(problem.wording.vocabulary, ViewOf(tokens));
    if (problem.finds_words) {
      transcripts[row].AddWords(problem.wording, ViewOf(tokens), ViewOf(times));
    }
  }
  return Deliver(*problem.call, transcripts);
}

Status Run(const Problem& problem, Workspace&, ThreadPool&) {
  return CatchExhaustion("Spelling", [&] { return Spell(problem); });
}

SEQOPS_REGISTER(MakeCpuKernel<Problem, NoScratch, Run>(Definition()));

}  // namespace
}  // namespace seqops::text::spell
