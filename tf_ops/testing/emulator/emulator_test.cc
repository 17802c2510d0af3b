// Shows that faulty kernels are caught, through the harness that the real
// kernels' tests use.

#include <string>
#include <string_view>

#include "gtest/gtest-spi.h"
#include "tf_ops/core/shape_inference.h"
#include "tf_ops/cuda/team.cu.h"
#include "tf_ops/testing/run_op.h"

namespace seqops {
namespace {

enum Fault {
  kNone,
  kNoBarrier,
  kNoBarrierInWarp,
  kReadsPastInput,
  kReadsPastShared,
  kLeavesOutput,
  kReadsFreshShared,
  kReadsFreshWorkspace,
  kDivergentBarrier,
  kDivergentShuffle,
  kReturnsEarly,
  kUsesDefaultStream,
};

constexpr int kSize = 64;

// Reverses its input through shared memory.
__global__ void Reverse(Fault fault, const int* from, int* to,
                        const int* workspace) {
  const int i = threadIdx.x;
  int* shared = cuda::SharedMemory<int>();
  if (fault == kReturnsEarly && i >= 32) return;
  if (fault != kReadsFreshShared || i != 3)
    shared[i] = from[i + (fault == kReadsPastInput)];
  if (fault == kDivergentShuffle && i % 2) cuda::Shuffle(i, 0);
  if (fault == kDivergentBarrier && i < 32) {
    __syncthreads();
  } else if (fault != kNoBarrier && fault != kNoBarrierInWarp) {
    __syncthreads();
  }
  if (fault == kLeavesOutput && i == 5) return;
  const int source = fault == kNoBarrierInWarp ? i ^ 1 : kSize - 1 - i;
  to[i] = shared[source + (fault == kReadsPastShared)];
  if (fault == kReadsFreshWorkspace) to[i] += *workspace & 1 << i % 31;
}

constexpr Input kFrom = {"from", DType::kInt32};
constexpr Output kTo = {"to", DType::kInt32};
constexpr Attr<int64_t> kFault = {"fault", kNone};

const Op kOp = {"Reverse",
                {kFrom},
                {kTo},
                {kFault},
                [](const Call&, ShapeInference& shapes) {
                  shapes.Produce(kTo, {Axis::Fixed(kSize)});
                  return Status();
                }};

const GpuKernel kKernel = {
    &kOp, [](const Call&) { return 16 * kAlignment; },
    [](const Call& call, Workspace& workspace, Stream stream) {
      const auto fault = static_cast<Fault>(call[kFault]);
      return cuda::Launch("Reverse", Reverse, {1, kSize, kSize * sizeof(int)},
                          fault == kUsesDefaultStream ? nullptr : stream, fault,
                          call[kFrom].As<int>(), call[kTo].As<int>(),
                          workspace.Take<int>(1).data());
    }};

testing::Result RunWith(Fault fault) {
  std::vector<double> values;
  for (int i = 0; i < kSize; ++i) values.push_back(i);
  return testing::RunKernel(
      kKernel, {{kFault, fault}, {kFrom, {DType::kInt32, {kSize}, values}}});
}

TEST(Emulator, PassesASoundKernel) {
  const testing::Result result = RunWith(kNone);
  ASSERT_EQ(result.error, "");
  for (int i = 0; i < kSize; ++i)
    EXPECT_EQ(result[kTo].values()[i], kSize - 1 - i);
}

TEST(Emulator, CatchesAMissingBarrier) {
  EXPECT_NONFATAL_FAILURE(RunWith(kNoBarrier), "The output to changes");
  EXPECT_NONFATAL_FAILURE(RunWith(kNoBarrierInWarp), "The output to changes");
}

TEST(Emulator, CatchesAnUnwrittenOutput) {
  EXPECT_NONFATAL_FAILURE(RunWith(kLeavesOutput), "The output to changes");
}

TEST(Emulator, CatchesAReadOfUnwrittenMemory) {
  EXPECT_NONFATAL_FAILURE(RunWith(kReadsFreshShared), "The output to changes");
  EXPECT_NONFATAL_FAILURE(RunWith(kReadsFreshWorkspace),
                          "The output to changes");
}

TEST(Emulator, CatchesDivergence) {
  for (const Fault fault :
       {kDivergentBarrier, kDivergentShuffle, kReturnsEarly}) {
    EXPECT_NE(RunWith(fault).error.find("is divergent"), std::string::npos)
        << fault;
  }
  EXPECT_EQ(RunWith(kNone).error, "");
}

TEST(Emulator, CatchesALaunchOnAnotherStream) {
  EXPECT_NE(RunWith(kUsesDefaultStream).error.find("not queued on the stream"),
            std::string::npos);
}

__global__ void Check(bool* alarm, bool found) { *alarm = found; }
__global__ void Work(int* result) { *result = 1; }

// Plays a host that does these steps: it queues a (c)heck that passes, one that
// raises an (a)larm or the (w)ork, (r)ecords an event, or waits for the (e)vent
// or the (s)tream. Returns the first error.
std::string Play(std::string_view steps) {
  static auto* const alarm = static_cast<bool*>(emulator::AllocatePinned(64));
  emulator::Stream* const stream = emulator::TheStream();
  int result = 0;
  int64_t event = 0;
  last_error = "";
  for (const char step : steps) {
    if (step == 'c' || step == 'a') {
      (void)cuda::Launch("Check", Check, {1}, stream, alarm, step == 'a');
    }
    if (step == 'w') (void)cuda::Launch("Work", Work, {1}, stream, &result);
    if (step == 'r') cudaEventRecord(&event, stream);
    if (step == 'e') cudaEventSynchronize(&event);
    if (step == 's') cudaStreamSynchronize(stream);
    if (!last_error.empty()) break;
  }
  const std::string at_the_end = stream->Finish();
  return last_error.empty() ? at_the_end : last_error;
}

TEST(Emulator, RunsNothingUntilTheHostWaits) {
  int result = 0;
  ASSERT_TRUE(
      cuda::Launch("Work", Work, {1}, emulator::TheStream(), &result).ok());
  EXPECT_EQ(result, 0);
  EXPECT_EQ(emulator::TheStream()->Finish(), "");
  EXPECT_EQ(result, 1);
}

TEST(Emulator, CatchesAWrongWait) {
  for (const char* steps : {"w", "crwe", "arwes"}) EXPECT_EQ(Play(steps), "");
  for (const char* steps : {"crw", "cwe", "rcwe"}) {
    EXPECT_EQ(Play(steps), "The host did not wait for the check.");
  }
  for (const char* steps : {"cwre", "wcre", "crwes"}) {
    EXPECT_EQ(Play(steps), "the host waited for more than the check.");
  }
  EXPECT_EQ(Play("crew"), "it was queued after the host had waited.");
  emulator::TheStream()->capturing = true;
  EXPECT_EQ(Play("ws"), "the host waited during a capture.");
  EXPECT_EQ(Play("c"), "a captured kernel was given pinned memory.");
  emulator::TheStream()->capturing = false;
}

TEST(Emulator, CatchesAReadOutOfBounds) {
#ifndef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "Needs --config=asan.";
#endif
  EXPECT_DEATH(RunWith(kReadsPastInput), "heap-buffer-overflow");
  EXPECT_DEATH(RunWith(kReadsPastShared), "use-after-poison");
}

TEST(Emulator, RefusesALaunchBeyondTheLimits) {
  const cuda::Grid grids[] = {
      {0, 32, 0}, {int64_t{1} << 31, 32, 0}, {1, 1056, 0}, {1, 32, 49153}};
  for (const auto [blocks, threads, shared_bytes] : grids) {
    EXPECT_NE(emulator::Launch(blocks, threads, shared_bytes, [] {})
                  .find("beyond CUDA's limits"),
              std::string::npos);
  }
}

}  // namespace
}  // namespace seqops
