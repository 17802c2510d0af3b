#include "tf_ops/ops/text/stream/cpu/piece.h"

#include "tf_ops/ops/text/stream/op.h"

namespace seqops::text::stream {

Status Deliver(const Call& call, const Piece& piece) {
  HostVector<int32_t> codes;
  HostVector<int64_t> splits = {0};
  const auto add = [&](const HostVector<int32_t>& more) {
    codes.insert(codes.end(), more.begin(), more.end());
  };
  for (const spell::Codes* text : {&piece.text, &piece.partial_text}) {
    add(*text);
    splits.push_back(codes.size());
  }
  for (const int64_t limit : piece.word_limits) {
    splits.push_back(codes.size() + limit);
  }
  add(piece.word_codes);
  double* const scores = call[kScore].As<double>();
  scores[0] = piece.score;
  if (call[kGivesDetails]) {
    scores[1] = piece.model_score;
    add(piece.tokens);
    splits.push_back(codes.size());
  }
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kCodes, codes));
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kCodeSplits, splits));
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kStarts, piece.starts));
  SEQOPS_RETURN_IF_ERROR(spell::Deliver(call, kEnds, piece.ends));
  return spell::Deliver(call, kConfidences, piece.confidences);
}

}  // namespace seqops::text::stream
