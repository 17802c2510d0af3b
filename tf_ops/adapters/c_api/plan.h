// What lies behind a SeqOpsPlan.

#ifndef TF_OPS_ADAPTERS_C_API_PLAN_H_
#define TF_OPS_ADAPTERS_C_API_PLAN_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tf_ops/adapters/c_api/interface.h"
#include "tf_ops/core/kernel.h"
#include "tf_ops/core/shape_inference.h"

namespace seqops {

// Its functions take what those of interface.h take.
class Plan : public SeqOpsPlan {
 public:
  explicit Plan(const Op& op) : SeqOpsPlan{}, call_(op), shapes_(call_) {}

  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  Status Read(const SeqOpsCall& given);
  Status ChooseKernel(std::string_view device, int64_t threads);
  Status Run(void* const* input_data, void* const* output_data, void* memory,
             void* executor) const;
  // Does seqops_call. The plan must have been read from a call with data.
  Status RunOnce(int64_t** results);
  std::string AxesAsJson() const;

  const char* name() const { return call_.op->name; }

 private:
  Call call_;
  ShapeInference shapes_;
  std::vector<SeqOpsArray> outputs_;
  const CpuKernel* cpu_ = nullptr;
  const GpuKernel* gpu_ = nullptr;
  int threads_ = 1;
};

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_C_API_PLAN_H_
