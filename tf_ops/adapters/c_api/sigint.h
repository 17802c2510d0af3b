// Lets Ctrl-C stop a kernel on the very thread that started it.

#ifndef TF_OPS_ADAPTERS_C_API_SIGINT_H_
#define TF_OPS_ADAPTERS_C_API_SIGINT_H_

#include "tf_ops/core/host/interruption.h"

namespace seqops {

// While it lives, SIGINT stops this thread's kernels, and then goes on to the
// program's handler. If the program has none, nothing changes. The process may
// have only one of these at a time.
class SigintWatch {
 public:
  SigintWatch();
  ~SigintWatch();

  SigintWatch(const SigintWatch&) = delete;
  SigintWatch& operator=(const SigintWatch&) = delete;

 private:
  const InterruptionFlag* const outer_flag_ = interruption_flag;
  bool watching_ = false;
};

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_C_API_SIGINT_H_
