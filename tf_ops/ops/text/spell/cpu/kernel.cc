// Spelling runs on one thread, since it takes far less time than finding the
// tokens did.

#include <algorithm>

#include "tf_ops/core/limits.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/ops/text/common/cpu/tidy_text.h"
#include "tf_ops/ops/text/spell/cpu/transcript.h"
#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::spell {
namespace {

using Time = Transcript::Time;

// `places` says where each of the row's tokens lies in the inputs.
HostVector<Time> TimesOf(const Problem& problem, const SpeltRow& row,
                         const TidyText& text, View<const int64_t> places) {
  if (!problem.has_times) return HostVector<Time>(text.words.size());
  HostVector<Time> times(text.words.size(), {kLargestIndex, 0, 1});
  const HostVector<TidyText::Span> timed =
      text.TimedLetters(problem.punctuation, problem.vocabulary.in_bytes);
  int64_t token = 0;
  for (int32_t cursor = 0; cursor < text.last_cursor(); ++cursor) {
    const TidyText::Slot& letter = text.letters[cursor];
    if (letter.word == TidyText::kNoWord) continue;
    while (row.StartOf(token + 1) <= letter.source) ++token;
    const int64_t place = places[token];
    Time& time = times[letter.word];
    time.confidence = std::min(time.confidence, problem.probabilities[place]);
    if (!timed[letter.word].Has(cursor)) continue;
    time.start = std::min(time.start, problem.starts[place]);
    time.end = std::max(time.end, problem.ends[place]);
  }
  // Bytes can spell U+FFFF, which is a word without letters.
  for (Time& time : times) time.start = std::min(time.start, time.end);
  return times;
}

void AddWords(const Problem& problem, View<const int32_t> tokens,
              View<const int64_t> places, Transcript& transcript) {
  const SpeltRow row({{}, {}, problem.vocabulary, {}, kNoFreeSpaces}, tokens,
                     problem.class_is_word);
  TidyText text;
  text.Read(row.texts(), /*row=*/0, /*class_is_word=*/false);
  const HostVector<Time> times = TimesOf(problem, row, text, places);
  for (size_t i = 0; i < times.size(); ++i) {
    transcript.AddWord(row, text.words[i].begin, text.words[i].end, times[i]);
  }
}

Status Spell(const Problem& problem) {
  HostVector<Transcript> transcripts(problem.batch);
  HostVector<int32_t> tokens;
  HostVector<int64_t> places;
  for (int64_t row = 0, place = 0; row < problem.batch; ++row) {
    tokens.clear();
    places.clear();
    for (; place < (row + 1) * problem.width; ++place) {
      if (problem.tokens[place] < 0) continue;
      tokens.push_back(problem.tokens[place]);
      places.push_back(place);
    }
    transcripts[row].text = TextOf(problem.vocabulary, ViewOf(tokens));
    if (problem.finds_words) {
      AddWords(problem, ViewOf(tokens), ViewOf(places), transcripts[row]);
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
