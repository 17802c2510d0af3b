// The tokens of a beam's hypotheses, and which of them are final.
//
// Words are final once all hypotheses have them. But a transducer's beam can
// keep a near tie about an early word for good, since the two hypotheses then
// go on alike. So after a while the leader's words are final too, and the
// others take them over. They keep their scores, so the search goes on as in
// one call.

#ifndef TF_OPS_OPS_TEXT_TRANSDUCER_STREAM_CPU_HISTORIES_H_
#define TF_OPS_OPS_TEXT_TRANSDUCER_STREAM_CPU_HISTORIES_H_

#include <cstdint>

#include "tf_ops/ops/text/spell/cpu/transcript.h"
#include "tf_ops/ops/text/stream/cpu/cuts.h"
#include "tf_ops/ops/text/transducer_stream/op.h"

namespace seqops::text::transducer_stream::hand_out {

struct History {
  int32_t size() const { return tokens.size(); }

  // kNever if the slot is empty.
  double score = kNever;
  HostVector<int32_t> tokens;
  HostVector<spell::Transcript::Time> times;
};

class Histories {
 public:
  explicit Histories(const Problem& problem);

  const HostVector<History>& all() const { return all_; }

  // Returns the cut after the leader's last final word, and gives all
  // hypotheses the leader's tokens up to there. It may empty the slots of some.
  stream::Cut Settle(int64_t leader, stream::Cut done);
  void DropFirstTokens(int32_t count);

 private:
  stream::Cut LastCut(const History& leader, int32_t count,
                      stream::Cut done) const;
  int32_t SharedTokens(const History& leader) const;
  // Returns the place in a hypothesis that matches a cut in the leader, or -1.
  int32_t PlaceOf(const History& leader, int32_t cut,
                  const History& other) const;

  const Problem& problem_;
  HostVector<History> all_;
};

}  // namespace seqops::text::transducer_stream::hand_out

#endif  // TF_OPS_OPS_TEXT_TRANSDUCER_STREAM_CPU_HISTORIES_H_
