// The functions of interface.h.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#pragma GCC visibility push(default)
#include "tf_ops/adapters/c_api/interface.h"
#pragma GCC visibility pop

#include "tf_ops/adapters/c_api/arguments.h"
#include "tf_ops/adapters/c_api/json.h"
#include "tf_ops/adapters/c_api/outcome.h"
#include "tf_ops/core/registry.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops {
namespace {

class LentThreads : public ThreadPool {
 public:
  LentThreads(const SeqOpsResources& resources, int threads)
      : resources_(resources), size_(resources.schedule ? threads : 1) {}

  int size() const override { return size_; }
  void Schedule(std::function<void()> work) override {
    using Work = std::function<void()>;
    resources_.schedule(
        resources_.context,
        [](void* owned) {
          (*std::unique_ptr<Work>(static_cast<Work*>(owned)))();
        },
        new Work(std::move(work)));
  }

 private:
  const SeqOpsResources& resources_;
  const int size_;
};

// A checked call and, if it names a device, its kernel.
struct Plan {
  explicit Plan(const Op& op) : call(op) {}

  Status Read(const SeqOpsCall& given) {
    SEQOPS_RETURN_IF_ERROR(SetArguments(given, call));
    ShapeInference shapes(call);
    SEQOPS_RETURN_IF_ERROR(shapes.Run());
    call.outputs = shapes.outputs();
    if (given.device == nullptr) return {};
    for (const Array& input : call.inputs) {
      if (!input.has_all_sizes()) {
        return Status::Invalid("A kernel needs all sizes to be known.");
      }
    }
    const std::string_view device = given.device;
    cpu = device == "cpu" ? FindCpuKernel(given.op) : nullptr;
    gpu = device == "gpu" ? FindGpuKernel(given.op) : nullptr;
    if (!cpu && !gpu) {
      return Status::Invalid(given.op, " has no kernel for ", device, ".");
    }
    threads = std::clamp<int64_t>(given.threads, 1, 1 << 16);
    workspace_bytes =
        cpu ? cpu->workspace_bytes(call, threads) : gpu->workspace_bytes(call);
    return {};
  }

  std::string ToJson() const {
    const auto size = [](int64_t n) {
      return n == kUnknown ? "null" : Concat(n);
    };
    const auto describe = [&](const Output& declared) {
      const Array& output = call[declared];
      return Concat(R"({"name": )", Quoted(declared.name), R"(, "dtype": )",
                    Quoted(NameOf(output.dtype)), R"(, "shape": )",
                    output.rank_known ? JsonList(output.shape, size) : "null",
                    "}");
    };
    return Concat(R"({"outputs": )", JsonList(call.op->outputs, describe),
                  R"(, "workspace_bytes": )", size(workspace_bytes), "}");
  }

  Status Run(const SeqOpsResources& resources) {
    if (!cpu && !gpu) return Status::Invalid("A run needs a device.");
    if (resources.workspace_bytes < workspace_bytes) {
      return Status::Invalid(call.op->name, " needs a workspace of ",
                             workspace_bytes, " bytes, but has ",
                             resources.workspace_bytes, ".");
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      call.outputs[i].data = resources.outputs[i];
    }
    call.allocate = [&](int index, Array& output) {
      output.data = resources.allocate
                        ? resources.allocate(resources.context, index,
                                             output.shape.data())
                        : nullptr;
      return output.data
                 ? Status()
                 : Status::Exhausted(call.op->name, " was given no memory for ",
                                     call.op->outputs[index].name, ".");
    };
    Workspace workspace(resources.workspace, resources.workspace_bytes);
    if (gpu) return gpu->run(call, workspace, resources.context);
    LentThreads pool(resources, threads);
    return cpu->run(call, workspace, pool);
  }

  Call call;
  const CpuKernel* cpu = nullptr;
  const GpuKernel* gpu = nullptr;
  int threads = 1;
  int64_t workspace_bytes = kUnknown;
};

// Returns the outcome of `use(plan)`.
template <typename Use>
char* WithPlan(const SeqOpsCall& given, Use use) {
  return OutcomeOf(given.op, [&] {
    for (const Op* op : Ops()) {
      if (op->name != std::string_view(given.op)) continue;
      Plan plan(*op);
      SEQOPS_RETURN_IF_ERROR(plan.Read(given));
      return use(plan);
    }
    return Status::Invalid("There is no op ", given.op, ".");
  });
}

}  // namespace
}  // namespace seqops

char* seqops_plan(const SeqOpsCall* call, char** json) {
  return seqops::WithPlan(*call, [&](const seqops::Plan& plan) {
    *json = seqops::ForTheCaller(plan.ToJson());
    return seqops::Status();
  });
}

char* seqops_run(const SeqOpsCall* call, const SeqOpsResources* resources) {
  return seqops::WithPlan(
      *call, [&](seqops::Plan& plan) { return plan.Run(*resources); });
}

void seqops_free(char* text) { std::free(text); }
