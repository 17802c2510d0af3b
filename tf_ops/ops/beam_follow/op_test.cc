#include <array>
#include <vector>

#include "tf_ops/ops/beam_follow/op.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::beam_follow {
namespace {

using testing::Result;
using testing::RunOp;
using Values = std::vector<double>;

SEQOPS_TEST_ON(BeamFollowTest, "baseline", "gpu_misaligned");

constexpr DType kLong = DType::kInt64;

TEST_P(BeamFollowTest, AgainstAPlainLoop) {
  constexpr int64_t kRows = 2;
  for (const auto [width, slots, size] : {std::array<int64_t, 3>{1, 1, 0},
                                          {3, 6, 2},
                                          {40, 40, 35},
                                          {9, 18, 999}}) {
    Values tokens, parents, sequences, entry, next, sources, longer;
    for (int64_t i = 0; i < kRows * width * size; ++i) sequences.push_back(i);
    for (int64_t i = 0; i < kRows * slots; ++i) {
      const bool is_beam = i % slots < width;
      tokens.push_back(-i);
      parents.push_back((i * 7 + 1) % (is_beam ? width : slots));
      entry.insert(entry.end(), {tokens[i], parents[i]});
      if (!is_beam) continue;
      next.push_back(tokens[i]);
      sources.push_back(i / slots * width + parents[i]);
      for (int64_t t = 0; t < size; ++t) {
        longer.push_back(sequences[sources.back() * size + t]);
      }
      longer.push_back(tokens[i]);
    }
    for (const bool is_live : {false, true}) {
      Values status(kRows * slots, beam_step::kEnded);
      if (is_live) status.back() = beam_step::kLive;
      testing::Arguments arguments = {
          {kTokens, {kLong, {kRows, slots}, tokens}},
          {kParents, {kLong, {kRows, slots}, parents}},
          {kStatus, {kLong, {kRows, slots}, status}},
          {kBeamWidth, width}};
      if (is_live) {
        arguments.push_back(
            {kSequences, {kLong, {kRows, width, size}, sequences}});
      }
      const Result out = RunOp(Definition(), arguments);
      EXPECT_EQ(out[kNextTokens].values(), next);
      EXPECT_EQ(out[kSources].values(), sources);
      EXPECT_EQ(out[kEntry].values(), entry);
      EXPECT_EQ(out[kNextSequences].values(), is_live ? longer : Values());
      EXPECT_EQ(out[kGoesOn].values(), Values{1.0 * is_live});
    }
  }
}

}  // namespace
}  // namespace seqops::beam_follow
