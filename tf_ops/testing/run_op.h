// Runs a kernel as an adapter would, several times, under the least helpful
// conditions that the contract allows. Outputs and workspace start full of
// different garbage each time, and every run must give the same bits.
//
//   const Result result = RunOp(Definition(), {{kInputs, inputs}, {kAxis, 2}});
//   EXPECT_EQ(result[kMean].values(), expected);

#ifndef TF_OPS_TESTING_RUN_OP_H_
#define TF_OPS_TESTING_RUN_OP_H_

#include <functional>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "gtest/gtest.h"
#include "tf_ops/core/kernel.h"
#include "tf_ops/testing/tensor.h"

namespace seqops::testing {

// Starts a thread for each piece of work.
class Threads : public ThreadPool {
 public:
  explicit Threads(int size) : size_(size) {}
  ~Threads() override;

  int size() const override { return size_; }
  void Schedule(std::function<void()> work) override {
    threads_.emplace_back(std::move(work));
  }

 private:
  const int size_;
  std::vector<std::thread> threads_;
};

// An input or an attribute of a call.
struct Argument {
  Argument(const Input& input, Tensor tensor)
      : name(input.name), value(std::move(tensor)) {}
  template <typename T>
  Argument(const Attr<T>& attr, std::decay_t<T> setting)
      : name(attr.name), value(AttrValue(setting)) {}
  Argument(const AnyAttr& attr, AttrValue setting)
      : name(attr.name), value(setting) {}

  const char* name;
  std::variant<Tensor, AttrValue> value;
};

using Arguments = std::vector<Argument>;

// The call points into the arguments' tensors. It has no outputs yet.
Call MakeCall(const Op& op, const Arguments& arguments);

struct Result {
  const Tensor& operator[](const Output& output) const {
    return outputs.at(Call::IndexOf(op->outputs, output.name));
  }

  const Op* op;
  // Empty on success.
  std::string error;
  std::vector<Tensor> outputs;
};

// With 1, 2 and 7 threads, on misaligned arrays.
Result RunKernel(const CpuKernel& kernel, const Arguments& arguments);

// In the emulator, with forward, reversed and shuffled schedules. After an
// error, the outputs are those of the same call on a stream that is being
// captured, where a bad value marks its row.
Result RunKernel(const GpuKernel& kernel, const Arguments& arguments,
                 bool aligned = true);

// On the device of the running DeviceTest.
Result RunOp(const Op& op, const Arguments& arguments);

// Whether that device is a GPU.
bool OnGpu();

// Its parameter is an instruction set, "gpu" or "gpu_misaligned". It skips the
// instruction sets that this processor lacks.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
};

}  // namespace seqops::testing

#define SEQOPS_TEST_ON(suite, ...)                                    \
  class suite : public ::seqops::testing::DeviceTest {};              \
  INSTANTIATE_TEST_SUITE_P(On, suite, ::testing::Values(__VA_ARGS__), \
                           [](const auto& info) { return info.param; })

#define SEQOPS_SIMD "baseline", "sse4", "avx2", "avx512"
#define SEQOPS_GPU "gpu", "gpu_misaligned"

#endif  // TF_OPS_TESTING_RUN_OP_H_
