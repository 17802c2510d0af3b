// Gives every registered kernel arrays of fitting shapes and arbitrary values.
// Under AddressSanitizer that shows any stray access; anywhere, it shows an
// output that is left unwritten. A GPU must refuse the same calls as the CPU,
// in the same words. The calls are made from each op's schema, so a new op
// needs nothing here.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tf_ops/core/registry.h"
#include "tf_ops/core/shape_inference.h"
#include "tf_ops/testing/run_op.h"

namespace seqops {
namespace {

using testing::Arguments;
using testing::Tensor;

class RandomCall {
 public:
  RandomCall(const Op& op, int seed) : op_(op), random_(seed) {}

  // Returns arguments that pass shape inference, or nothing if this draw's
  // attributes or sizes do not.
  std::optional<Arguments> Draw() {
    Call call(op_);
    for (AttrValue& value : call.attrs) {
      std::visit([&](auto& typed) { DrawAttr(typed); }, value);
    }
    // With this, a GPU rightly refuses less than the CPU.
    (void)call.SetAttr("already_checked", false);
    DrawTypes(call);
    if (!DrawRanks(call) || !DrawSizes(call)) return std::nullopt;
    Arguments arguments;
    for (size_t i = 0; i < call.attrs.size(); ++i) {
      arguments.emplace_back(op_.attrs[i], call.attrs[i]);
    }
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (!call.inputs[i].present) continue;
      arguments.emplace_back(op_.inputs[i], DrawValues(call.inputs[i]));
    }
    return arguments;
  }

  // Draws new values for the inputs that an error names. Returns whether it
  // names any. An op with many inputs would otherwise refuse nearly every call.
  bool Redraw(Arguments& arguments, const std::string& error) {
    bool named = false;
    for (testing::Argument& argument : arguments) {
      Tensor* tensor = std::get_if<Tensor>(&argument.value);
      if (!tensor || error.find(argument.name) == std::string::npos) continue;
      *tensor = DrawValues(tensor->array());
      named = true;
    }
    return named;
  }

 private:
  template <typename T>
  T Pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }
  bool Flag() { return random_() % 2; }
  int64_t Size() { return Pick<int>({0, 1, 1, 2, 2, 3, 3, 5, 9, 17, 35}); }

  // These are given the attribute's default.
  void DrawAttr(bool& value) { value = Flag(); }
  void DrawAttr(int64_t& value) {
    value = Pick<int64_t>({value, value, -1, 2, Size()});
  }
  void DrawAttr(float& value) {
    value = Pick<float>({value, value, 0, -1, 3e38, INFINITY, NAN});
  }

  void DrawTypes(Call& call) {
    std::map<std::string, DType> by_variable;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Input& declared = op_.inputs[i];
      const char* key = declared.type.variable ?: declared.name;
      by_variable.emplace(key, Pick(declared.type.allowed.members()));
      call.inputs[i] = {!declared.optional || Flag(),
                        /*rank_known=*/false,
                        {},
                        by_variable[key]};
    }
  }

  // Finds a rank for one input after another, by asking shape inference.
  bool DrawRanks(Call& call) {
    for (Array& input : call.inputs) {
      std::vector<int> ranks = {0, 1, 2, 3, 4};
      std::shuffle(ranks.begin(), ranks.end(), random_);
      input.rank_known = true;
      const auto fits = [&](int rank) {
        input.shape.assign(rank, kUnknown);
        return ShapeInference(call).Run().ok();
      };
      if (std::none_of(ranks.begin(), ranks.end(), fits)) return false;
    }
    return true;
  }

  // Ranks are slow to find, so they are given many sizes before they are lost.
  bool DrawSizes(Call& call) {
    const Call of_unknown_sizes = call;
    ShapeInference unknown(of_unknown_sizes);
    if (!unknown.Run().ok()) return false;
    constexpr int kMostTries = 20;
    for (int i = 0; i < kMostTries; ++i) {
      if (TrySizes(unknown, call)) return true;
    }
    return false;
  }

  bool TrySizes(const ShapeInference& unknown, Call& call) {
    std::map<int, int64_t> by_axis = {
        {kBatchAxis.id, Pick<int>({0, 1, 2, 3, 3, 9})}};
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      call.inputs[i].shape.clear();
      for (const Axis& axis : unknown.input_axes(i)) {
        call.inputs[i].shape.push_back(
            axis.id == Axis::kFixed
                ? axis.fixed_size
                : by_axis.emplace(axis.id, Size()).first->second);
      }
      if (call.inputs[i].Count() > 12000) return false;
    }
    sizes_.clear();
    for (const auto& [id, size] : by_axis) sizes_.push_back(size);
    return ShapeInference(call).Run().ok();
  }

  // Integers are lengths or indices, so most stay within some axis's size. In
  // half of the arrays, some values are extreme instead.
  Tensor DrawValues(const Array& input) {
    const double huge = input.dtype == DType::kInt32 ? 0x1p31 : 0x1p63;
    int64_t low = 0, top = 3;
    std::vector<double> extremes = {-1, 3e38, -3e38, INFINITY, -INFINITY, NAN};
    if (input.dtype == DType::kBool) {
      top = 1, extremes = {0};
    } else if (kIntTypes.contains(input.dtype)) {
      top = std::max<int64_t>(Pick(sizes_) - Flag(), 0);
      low = std::min<int64_t>(Flag(), top);
      extremes = {-1, top + 1.0, -huge, huge - 1024};
    }
    const uint32_t rarity = Pick<int>({2, 30, 1 << 30, 1 << 30});
    const bool ascending = input.rank() > 0 && random_() % 4 == 0;
    std::vector<double> values(input.Count());
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t step = ascending ? i % input.shape.back() : random_();
      values[i] = random_() % rarity == 0 ? Pick(extremes)
                                          : low + step % (top - low + 1);
    }
    // Some lists could be the limits of ragged rows.
    if (kIntTypes.contains(input.dtype) && input.rank() == 1 &&
        !values.empty() && Flag()) {
      std::sort(values.begin(), values.end());
      values.back() = std::max<double>(values.back(), top);
    }
    return Tensor(input.dtype, input.shape, values);
  }

  const Op& op_;
  std::mt19937 random_;
  std::vector<int64_t> sizes_;
};

testing::Result Run(const Op& op, const Arguments& arguments) {
  const testing::Result result = testing::RunOp(op, arguments);
  if (testing::OnGpu()) {
    EXPECT_EQ(result.error,
              testing::RunKernel(*FindCpuKernel(op.name), arguments).error);
  }
  return result;
}

// Makes calls until enough of them have had something to compute. Returns how
// many were refused.
int Attack(const Op& op) {
  SCOPED_TRACE(op.name);
  // Random tables can seldom spell a random text. So the text ops' own tests
  // also start from sound tables, and spoil each cell of them.
  const int wanted = Call::Find(op.inputs, "letters") ? 10 : 100;
  constexpr int kMostDraws = 100000;
  int computed = 0, refused = 0;
  for (int seed = 0; seed < kMostDraws && computed < wanted; ++seed) {
    SCOPED_TRACE(seed);
    RandomCall call(op, seed);
    std::optional<Arguments> arguments = call.Draw();
    if (!arguments) continue;
    testing::Result result = Run(op, *arguments);
    const bool was_refused = !result.error.empty();
    refused += was_refused;
    // An error that keeps coming back seldom yields to more redraws.
    constexpr int kMostRepeats = 10;
    std::map<std::string, int> repeats;
    while (++repeats[result.error] <= kMostRepeats &&
           call.Redraw(*arguments, result.error)) {
      result = testing::RunKernel(*FindCpuKernel(op.name), *arguments);
    }
    // The emulator is slow, so it gets only the first and the last draw.
    if (testing::OnGpu() && was_refused) result = Run(op, *arguments);
    computed += result.error.empty() && result.outputs[0].array().Count() > 0;
  }
  EXPECT_EQ(computed, wanted) << "Too few calls reached the kernel.";
  return refused;
}

SEQOPS_TEST_ON(HostileTest, SEQOPS_SIMD, "gpu_misaligned");

TEST_P(HostileTest, EveryKernel) {
  int attacked = 0, refused = 0;
  for (const Op* op : Ops()) {
    if (testing::OnGpu() && !FindGpuKernel(op->name)) continue;
    refused += Attack(*op);
    ++attacked;
  }
  EXPECT_GT(attacked, 0);
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace seqops
