#include "tf_ops/ops/text/spell/cpu/transcript.h"

#include <algorithm>

#include "tf_ops/core/limits.h"
#include "tf_ops/ops/text/common/cpu/tidy_text.h"

namespace seqops::text::spell {

void Transcript::AddWord(const SpeltRow& row, int32_t begin, int32_t end,
                         Time time) {
  row.AddWord(begin, end, word_codes);
  word_limits.push_back(word_codes.size());
  starts.push_back(time.start);
  ends.push_back(time.end);
  confidences.push_back(time.confidence);
}

void Transcript::AddWords(const Wording& wording, View<const int32_t> tokens,
                          View<const Time> times) {
  const SpeltRow row({{}, {}, wording.vocabulary, {}, kNoFreeSpaces}, tokens,
                     wording.class_is_word);
  TidyText tidy;
  tidy.Read(row.texts(), /*row=*/0, /*class_is_word=*/false);
  const HostVector<TidyText::Span> timed =
      tidy.TimedLetters(wording.punctuation, wording.vocabulary.in_bytes);
  HostVector<Time> of_words(tidy.words.size(), {kLargestIndex, 0, 1});
  int64_t token = 0;
  for (int32_t cursor = 0; cursor < tidy.last_cursor(); ++cursor) {
    const TidyText::Slot& letter = tidy.letters[cursor];
    if (letter.word == TidyText::kNoWord) continue;
    while (row.StartOf(token + 1) <= letter.source) ++token;
    Time& time = of_words[letter.word];
    time.confidence = std::min(time.confidence, times[token].confidence);
    if (!timed[letter.word].Has(cursor)) continue;
    time.start = std::min(time.start, times[token].start);
    time.end = std::max(time.end, times[token].end);
  }
  for (size_t i = 0; i < of_words.size(); ++i) {
    // Bytes can spell U+FFFF, which is a word without letters, and so has no
    // start.
    of_words[i].start = std::min(of_words[i].start, of_words[i].end);
    AddWord(row, tidy.words[i].begin, tidy.words[i].end, of_words[i]);
  }
}

Status Deliver(const Call& call, const HostVector<Transcript>& transcripts) {
  const auto append = [](const auto& more, auto& values) {
    values.insert(values.end(), more.begin(), more.end());
  };
  int64_t* text_offset = call[kTextOffsets].As<int64_t>();
  int64_t* first_word = call[kFirstWords].As<int64_t>();
  *text_offset = *first_word = 0;
  Transcript all;
  all.word_limits = {0};
  for (const Transcript& one : transcripts) {
    for (const int64_t limit : one.word_limits) {
      all.word_limits.push_back(all.word_codes.size() + limit);
    }
    append(one.text, all.text);
    append(one.word_codes, all.word_codes);
    append(one.starts, all.starts);
    append(one.ends, all.ends);
    append(one.confidences, all.confidences);
    *++text_offset = all.text.size();
    *++first_word = all.starts.size();
  }
  SEQOPS_RETURN_IF_ERROR(Deliver(call, kTextCodes, all.text));
  SEQOPS_RETURN_IF_ERROR(Deliver(call, kWordCodes, all.word_codes));
  SEQOPS_RETURN_IF_ERROR(Deliver(call, kWordOffsets, all.word_limits));
  SEQOPS_RETURN_IF_ERROR(Deliver(call, kStarts, all.starts));
  SEQOPS_RETURN_IF_ERROR(Deliver(call, kEnds, all.ends));
  return Deliver(call, kConfidences, all.confidences);
}

}  // namespace seqops::text::spell
