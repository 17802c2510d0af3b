#include "tf_ops/ops/text/spell/cpu/transcript.h"

#include "tf_ops/ops/text/spell/op.h"

namespace seqops::text::spell {

void Transcript::AddWord(const SpeltRow& row, int32_t begin, int32_t end,
                         Time time) {
  row.AddWord(begin, end, word_codes);
  word_limits.push_back(word_codes.size());
  starts.push_back(time.start);
  ends.push_back(time.end);
  confidences.push_back(time.confidence);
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
