// The functions of interface.h that plan and run ops.

#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>

#include "tf_ops/adapters/c_api/interface.h"
#include "tf_ops/adapters/c_api/outcome.h"
#include "tf_ops/adapters/c_api/plan.h"
#include "tf_ops/adapters/c_api/sigint.h"
#include "tf_ops/core/registry.h"

namespace seqops {
namespace {

Status FindOp(std::string_view name, const Op*& op) {
  if (const CpuKernel* cpu = FindCpuKernel(name)) {
    op = cpu->op;
  } else if (const GpuKernel* gpu = FindGpuKernel(name)) {
    op = gpu->op;
  } else {
    return Status::Invalid("There is no op ", name, ".");
  }
  return {};
}

}  // namespace
}  // namespace seqops

using seqops::OutcomeOf;
using seqops::Plan;
using seqops::Status;

char* seqops_plan(const SeqOpsCall* call, const char* device, int64_t threads,
                  const SeqOpsPlan** result) {
  return OutcomeOf(call->op, [&] {
    const seqops::Op* op = nullptr;
    SEQOPS_RETURN_IF_ERROR(seqops::FindOp(call->op, op));
    auto plan = std::make_unique<Plan>(*op);
    SEQOPS_RETURN_IF_ERROR(plan->Read(*call));
    if (device) SEQOPS_RETURN_IF_ERROR(plan->ChooseKernel(device, threads));
    *result = plan.release();
    return Status();
  });
}

char* seqops_plan_axes(const SeqOpsPlan* given, char** json) {
  const auto& plan = static_cast<const Plan&>(*given);
  return OutcomeOf(plan.name(), [&] {
    *json = seqops::ForTheCaller(plan.AxesAsJson());
    return Status();
  });
}

void seqops_free_plan(const SeqOpsPlan* plan) {
  delete static_cast<const Plan*>(plan);
}

char* seqops_run(const SeqOpsPlan* given, void* const* inputs,
                 void* const* outputs, void* workspace, void* executor,
                 int interruptible) {
  const auto& plan = static_cast<const Plan&>(*given);
  std::optional<seqops::SigintWatch> watch;
  if (interruptible) watch.emplace();
  return OutcomeOf(plan.name(), [&] {
    return plan.Run(inputs, outputs, workspace, executor);
  });
}

char* seqops_call(const SeqOpsCall* call, int64_t threads, int interruptible,
                  int64_t** results) {
  std::optional<seqops::SigintWatch> watch;
  if (interruptible) watch.emplace();
  return OutcomeOf(call->op, [&] {
    const seqops::Op* op = nullptr;
    SEQOPS_RETURN_IF_ERROR(seqops::FindOp(call->op, op));
    Plan plan(*op);
    SEQOPS_RETURN_IF_ERROR(plan.Read(*call));
    SEQOPS_RETURN_IF_ERROR(plan.ChooseKernel("cpu", threads));
    return plan.RunOnce(results);
  });
}

void seqops_watch(const int32_t* flag) {
  seqops::interruption_flag =
      reinterpret_cast<const seqops::InterruptionFlag*>(flag);
}

void seqops_free(void* memory) { std::free(memory); }
