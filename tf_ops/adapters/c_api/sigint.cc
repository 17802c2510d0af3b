#include "tf_ops/adapters/c_api/sigint.h"

#include <signal.h>

namespace seqops {
namespace {

InterruptionFlag came{0};
struct sigaction programs;

void OnSigint(int number, siginfo_t* info, void* context) {
  // The handler goes first, so that it has run when the kernel returns.
  if (programs.sa_flags & SA_SIGINFO) {
    programs.sa_sigaction(number, info, context);
  } else {
    programs.sa_handler(number);
  }
  came = 1;
}

}  // namespace

SigintWatch::SigintWatch() {
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  // A child that another thread forked during a watch still has our handler.
  if (action.sa_sigaction != OnSigint) programs = action;
  came = 0;
  action.sa_sigaction = OnSigint;
  action.sa_flags |= SA_SIGINFO;
  watching_ = sigaction(SIGINT, &action, nullptr) == 0;
  interruption_flag = &came;
}

SigintWatch::~SigintWatch() {
  if (watching_) sigaction(SIGINT, &programs, nullptr);
  interruption_flag = outer_flag_;
}

}  // namespace seqops
