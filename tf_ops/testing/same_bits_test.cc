// On a GPU, a row's bits depend neither on its place in the batch, nor on its
// address, nor on the layout. Each batch here repeats one row, whose size is
// mostly odd, so that its copies are aligned in different ways.

#include <random>
#include <string>
#include <vector>

#include "tf_ops/core/registry.h"
#include "tf_ops/ops/beam_step/op.h"
#include "tf_ops/ops/ctc/greedy/op.h"
#include "tf_ops/ops/ctc/loss/op.h"
#include "tf_ops/ops/ctc/loss_grad/op.h"
#include "tf_ops/ops/masked_mean/op.h"
#include "tf_ops/ops/ragged_mean/op.h"
#include "tf_ops/ops/transducer/loss/op.h"
#include "tf_ops/ops/transducer/loss_grad/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::testing {
namespace {

using Values = std::vector<double>;

constexpr int64_t kRows = 3;
constexpr DType kFloat = DType::kFloat32, kLong = DType::kInt64;

Values Random(int64_t count) {
  std::mt19937 random(count);
  std::uniform_real_distribution<double> uniform(-2, 2);
  Values values(count);
  for (double& value : values) value = uniform(random);
  return values;
}

// Repeats each run of `size` values once for each row.
Values Repeat(const Values& row, size_t size) {
  Values values;
  for (size_t first = 0; first < row.size(); first += size) {
    for (int i = 0; i < kRows; ++i)
      values.insert(values.end(), &row[first], &row[first] + size);
  }
  return values;
}

Tensor Rows(DType dtype, Shape shape, const Values& row) {
  shape.insert(shape.begin(), kRows);
  return {dtype, shape, Repeat(row, row.size())};
}

// The bytes of an output's first row, which the others must have too. The rows
// take turns in `runs` runs each.
std::string BytesOfRow(const Tensor& output, size_t runs = 1) {
  const std::string all = output.bytes();
  const size_t size = all.size() / runs / kRows;
  std::vector<std::string> rows(kRows);
  for (size_t i = 0; i < runs * kRows; ++i)
    rows[i % kRows] += all.substr(i * size, size);
  for (const std::string& row : rows) EXPECT_TRUE(row == rows[0]);
  return rows[0];
}

// Runs an op on aligned and on misaligned arrays.
Result RunAnywhere(const Op& op, const Arguments& arguments) {
  const GpuKernel& kernel = *FindGpuKernel(op.name);
  const Result aligned = RunKernel(kernel, arguments, true);
  const Result misaligned = RunKernel(kernel, arguments, false);
  EXPECT_EQ(aligned.error + misaligned.error, "");
  for (const Output& output : op.outputs) {
    EXPECT_TRUE(aligned[output].bytes() == misaligned[output].bytes())
        << output.name;
  }
  return aligned;
}

// The same for an op whose outputs are all batch-major.
Result RunAndCompareRows(const Op& op, const Arguments& arguments) {
  const Result result = RunAnywhere(op, arguments);
  for (const Tensor& output : result.outputs) BytesOfRow(output);
  return result;
}

template <typename Check>
void ForEachTypeAnd(std::vector<int64_t> sizes, Check check) {
  for (const DType dtype : {kFloat, DType::kFloat16}) {
    for (const int64_t size : sizes) {
      SCOPED_TRACE(Concat(size, " of ", NameOf(dtype)));
      check(dtype, size);
    }
  }
}

TEST(EmulatorSameBitsTest, Ctc) {
  ForEachTypeAnd({7, 97, 304, 8201}, [](DType dtype, int64_t classes) {
    constexpr int64_t kTime = 3;
    const Values row = Random(kTime * classes);
    std::string bytes[2];
    for (const bool time_major : {false, true}) {
      const Arguments frames = {
          {ctc::kTimeMajor, time_major},
          {ctc::kLogits, time_major ? Tensor(dtype, {kTime, kRows, classes},
                                             Repeat(row, classes))
                                    : Rows(dtype, {kTime, classes}, row)}};
      const auto with = [&](Arguments more) {
        more.insert(more.end(), frames.begin(), frames.end());
        return more;
      };
      const Result best = RunAndCompareRows(ctc::greedy::Definition(), frames);
      const Result loss = RunAndCompareRows(
          ctc::loss::Definition(), with({{kLabels, Rows(kLong, {2}, {3, 1})},
                                         {kSaveForGradient, true}}));
      namespace grad = ctc::loss_grad;
      const Result gradient =
          RunAnywhere(grad::Definition(),
                      with({{grad::kGradLoss, Rows(kFloat, {}, {0.3})},
                            {grad::kNormalizers, loss[ctc::loss::kNormalizers]},
                            {grad::kClasses, loss[ctc::loss::kClasses]},
                            {grad::kOccupancy, loss[ctc::loss::kOccupancy]}}));
      bytes[time_major] =
          best[ctc::kLogProbs].bytes() + loss[ctc::loss::kLoss].bytes() +
          BytesOfRow(gradient[grad::kGradLogits], time_major ? kTime : 1);
    }
    EXPECT_TRUE(bytes[0] == bytes[1]);
  });
}

void CheckTransducer(DType dtype, int64_t time, int64_t classes,
                     const Values& durations) {
  namespace grad = transducer::loss_grad;
  const int64_t count = durations.size(), width = classes + count;
  const Tensor logits = Rows(dtype, {time, 3, width}, Random(time * 3 * width));
  const Result loss = RunAndCompareRows(
      transducer::loss::Definition(),
      {{transducer::kLogits, logits},
       {kLabels, Rows(kLong, {2}, {3, 1})},
       {transducer::lattice::kDurations, {DType::kInt32, {count}, durations}},
       {kSaveForGradient, true}});
  RunAndCompareRows(
      grad::Definition(),
      {{transducer::kLogits, logits},
       {grad::kGradLoss, Rows(kFloat, {}, {0.3})},
       {grad::kOccupancy, loss[transducer::lattice::kOccupancy]},
       {transducer::kTargets, loss[transducer::loss::kFoundTargets]}});
}

TEST(EmulatorSameBitsTest, Transducer) {
  ForEachTypeAnd({7, 29, 500, 1032, 8201}, [](DType dtype, int64_t classes) {
    CheckTransducer(dtype, 3, classes, {});
  });
  CheckTransducer(DType::kBFloat16, 3, 64, {0, 1, 2});
  CheckTransducer(kFloat, 601, 9, {});  // It needs precise sums.
}

TEST(EmulatorSameBitsTest, BeamStep) {
  ForEachTypeAnd({37, 1024, 2301}, [](DType dtype, int64_t vocabulary) {
    using namespace beam_step;
    RunAndCompareRows(
        Definition(),
        {{kLogits, Rows(dtype, {3, vocabulary}, Random(3 * vocabulary))},
         {kStatus, Rows(kLong, {3}, Values(3, kLive))},
         {kLengths, Rows(kLong, {3}, Values(3, 1))},
         {kLogProbs, Rows(kFloat, {3}, Values(3, 0))},
         {kEndTokens, {kLong, {1}, {0}}},
         {kMinLength, {kLong, {}, {0}}},
         {kMaxLength, {kLong, {}, {9}}},
         {kLengthPenalty, {kFloat, {}, {0}}}});
  });
}

// The longer rows are shared between blocks, or cut into chunks.
TEST(EmulatorSameBitsTest, Pooling) {
  ForEachTypeAnd({5, 24, 136}, [](DType dtype, int64_t features) {
    for (const int64_t steps : {101, 701}) {
      const Values row = Random(steps * features);
      RunAndCompareRows(
          masked_mean::Definition(),
          {{masked_mean::kInputs, Rows(dtype, {steps, features}, row)}});
      RunAndCompareRows(
          ragged_mean::Definition(),
          {{ragged_mean::kValues,
            {dtype, {kRows * steps, features}, Repeat(row, row.size())}},
           {ragged_mean::kLimits,
            {kLong, {kRows}, {1.0 * steps, 2.0 * steps, 3.0 * steps}}}});
    }
  });
}

}  // namespace
}  // namespace seqops::testing
