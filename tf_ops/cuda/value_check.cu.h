// Makes a bad value on a GPU the CPU's error, without holding the GPU up:
//
//   stream   ... | check | event | the op's work ...
//   host     queues all three, waits for the event, and reads the alarms
//
// The alarms are bytes of the host's memory that the GPU can write, so nothing
// is copied while all is well. After an alarm the inputs are copied to the
// host, where the CPU's own check makes the message.
//
// So the work runs on values that may be bad. It must stay within its arrays,
// and give a bad value's row NaN or -1, and a gradient of 0. While the stream
// is captured into a CUDA graph the host may not wait, and then that is the
// result.

#ifndef TF_OPS_CUDA_VALUE_CHECK_CU_H_
#define TF_OPS_CUDA_VALUE_CHECK_CU_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "tf_ops/core/kernel.h"
#include "tf_ops/cuda/probabilities.cu.h"
#include "tf_ops/cuda/rules.cu.h"

namespace seqops::cuda {

// The check of one call. No other call shares its alarms or its event.
class ValueCheck {
 public:
  ValueCheck(const Call& call, Workspace& workspace, Stream stream)
      : call_(call), workspace_(workspace), stream_(stream) {}

  // Does all of the above. `queue_check` calls the functions below, and
  // `check_on_host` is given the call with its inputs in the host's memory.
  Status Run(const std::function<Status()>& queue_check,
             const std::function<Status()>& queue_work,
             Status (*check_on_host)(const Call&));

  // Checks rules of cuda/rules.cu.h, all in one kernel.
  template <typename... Rules>
  Status Require(const Rules&... rules) {
    const int64_t threads = std::max({rules.threads()...});
    if (threads == 0) return {};
    SEQOPS_RETURN_IF_ERROR(BorrowAlarms());
    return Launch("CheckRules", CheckRules<Rules...>,
                  Block::GridFor(CeilDiv(threads, kBlock)), stream_,
                  &alarms_->broken_rule, rules...);
  }

  // Looks for probabilities, if the problem's flag says to `refuse` them. It
  // clears that flag, so that the work does not look again.
  template <typename Scores>
  Status RefuseProbabilities(const Scores& scores, bool& refuse) {
    if (!std::exchange(refuse, false)) return {};
    SEQOPS_RETURN_IF_ERROR(BorrowAlarms());
    return LaunchLook(scores, &alarms_->probabilities, stream_);
  }

  // Names a large input that the CPU's check does not read, other than to look
  // for probabilities. It is copied only if the GPU has found those.
  void SpareCopyOf(const Input& input) {
    spared_.push_back(Call::IndexOf(call_.op->inputs, input.name));
  }

  Workspace& workspace() const { return workspace_; }

 private:
  // Each call's are in a cache line of their own.
  struct alignas(kAlignment) Alarms {
    bool broken_rule, probabilities;
  };
  class AlarmPool;

  Status BorrowAlarms();
  Status RequireDynamicSizes();
  Status Explain(bool probabilities,
                 Status (*check_on_host)(const Call&)) const;

  const Call& call_;
  Workspace& workspace_;
  const Stream stream_;
  Alarms* alarms_ = nullptr;  // Null while nothing has needed a check.
  std::vector<size_t> spared_;
};

// Takes the parts that MakeCpuKernel takes, and one more:
//
//   Status kQueueCheck(Problem&, ValueCheck&)
//
// queues the GPU's side of Problem::CheckValues, also for an empty problem. If
// it takes memory from the workspace, CheckScratch says how much.
template <typename Problem, typename Scratch, auto kRun, auto kQueueCheck,
          typename CheckScratch = NoScratch>
GpuKernel MakeGpuKernel(const Op& op) {
  return {&op,
          [](const Call& call) {
            const Problem problem = Problem::Read(call);
            Workspace counter;
            (void)CheckScratch(problem, counter);
            if (!problem.empty()) (void)Scratch(problem, counter);
            return counter.bytes();
          },
          [](const Call& call, Workspace& workspace, Stream stream) {
            Problem problem = Problem::Read(call);
            ValueCheck check(call, workspace, stream);
            return check.Run([&] { return kQueueCheck(problem, check); },
                             [&] {
                               return problem.empty()
                                          ? Status()
                                          : kRun(problem, workspace, stream);
                             },
                             [](const Call& on_host) {
                               return Problem::Read(on_host).CheckValues();
                             });
          }};
}

}  // namespace seqops::cuda

#endif  // TF_OPS_CUDA_VALUE_CHECK_CU_H_
