// A text with its words, on its way to the outputs that ../op.h describes.

#ifndef TF_OPS_OPS_TEXT_SPELL_CPU_TRANSCRIPT_H_
#define TF_OPS_OPS_TEXT_SPELL_CPU_TRANSCRIPT_H_

#include <cstdint>

#include "tf_ops/ops/text/spell/cpu/speller.h"
#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::spell {

struct Transcript {
  struct Time {
    int32_t start, end;
    float confidence;
  };

  // Adds the letters [begin, end) of a row as a word.
  void AddWord(const SpeltRow& row, int32_t begin, int32_t end, Time time);
  // Adds all words of some tokens, each of which has its own time.
  void AddWords(const Wording& wording, View<const int32_t> tokens,
                View<const Time> times);

  Codes text, word_codes;
  // For each word.
  HostVector<int64_t> word_limits;
  HostVector<int32_t> starts, ends;
  HostVector<float> confidences;
};

template <typename T>
Status Deliver(const Call& call, const Output& output,
               const HostVector<T>& values) {
  return call.Deliver(output, {int64_t(values.size())}, values.data());
}

// Writes all of TranscriptOutputs().
Status Deliver(const Call& call, const HostVector<Transcript>& transcripts);

}  // namespace seqops::text::spell

#endif  // TF_OPS_OPS_TEXT_SPELL_CPU_TRANSCRIPT_H_
