#include "tf_ops/ops/beam_step/op.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>
#include <tuple>
#include <vector>

#include "tf_ops/testing/run_op.h"

namespace seqops::beam_step {
namespace {

using testing::Result;
using testing::RunOp;
using testing::Tensor;
using Values = std::vector<double>;

SEQOPS_TEST_ON(BeamStepTest, SEQOPS_SIMD, SEQOPS_GPU);

struct Beam {
  double token, parent, status, length, log_prob;
};

// One row, with every candidate listed and sorted in float64.
struct Row {
  Result Run(DType dtype = DType::kFloat32,
             testing::Arguments arguments = {}) const {
    const int64_t slots = status.size();
    const auto scalar = [](DType type, double value) {
      return Tensor(type, {}, {value});
    };
    arguments.insert(
        arguments.end(),
        {{kKeepFinished, slots > width},
         {kNgramSize, ngram_size},
         {kLogits, {dtype, {1, width, vocabulary}, logits}},
         {kStatus, {DType::kInt64, {1, slots}, status}},
         {kLengths, {DType::kInt64, {1, slots}, lengths}},
         {kLogProbs, {DType::kFloat32, {1, slots}, log_probs}},
         {kEndTokens, {DType::kInt64, {int64_t(ends.size())}, ends}},
         {kPrompt, {DType::kInt32, {1, int64_t(prompt.size())}, prompt}},
         {kSequences,
          {DType::kInt32,
           {1, width, int64_t(sequences.size()) / width},
           sequences}},
         {kMinLength, scalar(DType::kInt64, min_length)},
         {kMaxLength, scalar(DType::kInt64, max_length)},
         {kLengthPenalty, scalar(DType::kFloat32, penalty)}});
    return RunOp(Definition(), arguments);
  }

  double ScoreOf(double log_prob, double length) const {
    return log_prob / std::pow((5 + length) / 6, penalty);
  }

  void Sort(std::vector<Beam>& beams) const {
    std::stable_sort(beams.begin(), beams.end(), [&](Beam a, Beam b) {
      return ScoreOf(a.log_prob, a.length) > ScoreOf(b.log_prob, b.length);
    });
  }

  bool Repeats(int64_t beam, double token) const {
    const auto begin = sequences.begin() + beam * sequences.size() / width;
    Values whole(begin, begin + lengths[beam]);
    whole.push_back(token);
    if (ngram_size == 0 || int64_t(whole.size()) <= ngram_size) return false;
    const auto tail = whole.end() - ngram_size;
    return std::search(whole.begin(), whole.end(), tail, whole.end()) != tail;
  }

  std::vector<Beam> Candidates() const {
    std::vector<Beam> all;
    for (int64_t w = 0; w < width; ++w) {
      const double parent = w, length = lengths[w];
      if (status[w] == kEnded) {
        all.push_back({idle(), parent, kEnded, length, log_probs[w]});
      }
      if (status[w] != kLive) continue;
      if (length < prompt.size()) {
        all.push_back(
            {prompt[length], parent, kLive, length + 1, log_probs[w]});
        continue;
      }
      const double* x = &logits[w * vocabulary];
      const double max = *std::max_element(x, x + vocabulary);
      double sum = 0;
      for (int64_t c = 0; c < vocabulary; ++c) sum += std::exp(x[c] - max);
      for (int64_t c = 0; c < vocabulary; ++c) {
        const bool end = std::count(ends.begin(), ends.end(), c);
        if (x[c] == -INFINITY || (end && length + 1 < min_length) ||
            (!sequences.empty() && Repeats(w, c))) {
          continue;
        }
        all.push_back({double(c), parent, double(end ? kEnded : kLive),
                       length + 1,
                       log_probs[w] + (x[c] - max) - std::log(sum)});
      }
    }
    Sort(all);
    return all;
  }

  std::vector<Beam> Expected() const {
    const Beam missing = {idle(), 0, kMissing, 0, 0};
    std::vector<Beam> all = Candidates(), beams, pool;
    if (int64_t(status.size()) == width) {
      all.resize(width, missing);
      return all;
    }
    for (int64_t s = width; s < 2 * width; ++s) {
      if (status[s] != kEnded) continue;
      pool.push_back({idle(), double(s), kEnded, lengths[s], log_probs[s]});
    }
    for (int64_t i = 0; i < int64_t(all.size()); ++i) {
      if (all[i].status == kLive) beams.push_back(all[i]);
      if (all[i].status == kEnded && i < width) pool.push_back(all[i]);
    }
    Sort(pool);
    beams.resize(width, missing);
    pool.resize(width, missing);
    for (Beam& beam : beams) {
      bool has_hope = pool.back().status == kMissing;
      for (double n = std::min(beam.length + 1, max_length); n <= max_length;
           ++n) {
        has_hope |= ScoreOf(beam.log_prob, n) >
                    ScoreOf(pool.back().log_prob, pool.back().length);
      }
      if (!has_hope) beam = missing;
    }
    beams.insert(beams.end(), pool.begin(), pool.end());
    return beams;
  }

  void Check(DType dtype = DType::kFloat32) const {
    const Result result = Run(dtype);
    ASSERT_EQ(result.error, "");
    const std::vector<Beam> expected = Expected();
    for (size_t s = 0; s < expected.size(); ++s) {
      SCOPED_TRACE(s);
      const auto at = [&](Output output) { return result[output].values()[s]; };
      const Beam& beam = expected[s];
      ASSERT_EQ(std::tuple(at(kTokens), at(kParents), at(kNextStatus),
                           at(kNextLengths)),
                std::tuple(beam.token, beam.parent, beam.status, beam.length));
      EXPECT_NEAR(at(kNextLogProbs), beam.log_prob, 3e-6);
    }
  }

  double idle() const { return ends.empty() ? 0 : ends[0]; }

  int64_t width, vocabulary;
  Values logits, status, lengths, log_probs;
  Values ends = {}, prompt = {}, sequences = {};
  int64_t ngram_size = 0;
  double min_length = 0, max_length = 12, penalty = 0;
};

Row LiveBeams(int64_t width, int64_t vocabulary, Values logits) {
  return {width,
          vocabulary,
          logits,
          Values(width, kLive),
          Values(width, 1),
          Values(width, 0)};
}

// The logits are multiples of 1/8, so every type holds them, and many tie. The
// few tokens that the sequences and the end tokens use get high logits.
Row RandomRow(int seed, int64_t width, int64_t vocabulary) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> cost(-4, 0);
  const auto common = [&] { return random() % 4 * 1021 % vocabulary; };
  const bool keep_finished = random() % 2;
  const int length = random() % 12;
  Row row = {width, vocabulary, Values(width * vocabulary), {}, {}, {}};
  for (double& x : row.logits) {
    x = random() % 9 ? random() % 64 / 8.0 - 4 : -INFINITY;
  }
  row.penalty = random() % 3 * 0.7 - 0.7;
  for (int64_t w = 0; w < width; ++w) {
    for (int i = 0; i < 3; ++i) row.logits[w * vocabulary + common()] = 4 + i;
    const int draw = random() % 6;
    row.status.push_back(draw == 0                     ? kMissing
                         : draw == 1 && !keep_finished ? kEnded
                                                       : kLive);
    row.lengths.push_back(row.status[w] == kLive ? length : length / 2);
    row.log_probs.push_back(cost(random));
    for (int i = 0; i < 11; ++i) row.sequences.push_back(common());
  }
  const int64_t pooled = random() % 2 ? width : random() % width;
  for (int64_t w = 0; keep_finished && w < width; ++w) {
    row.status.push_back(w < pooled ? kEnded : kMissing);
    row.lengths.push_back(length / 2);
    row.log_probs.push_back(float(-0.37 - 5.1 * w / width));
  }
  for (int i = random() % 4; i > 0; --i) row.ends.push_back(common());
  for (int i = random() % 3; i > 0; --i) row.prompt.push_back(common());
  row.ngram_size = random() % 4;
  row.min_length = random() % 8;
  return row;
}

TEST_P(BeamStepTest, EveryOptionOnSmallVocabularies) {
  for (int seed = 0; seed < 240; ++seed) {
    SCOPED_TRACE(seed);
    RandomRow(seed, 1 + seed % 5, 1 + seed % 37)
        .Check(kFloatTypes.members()[seed % 3]);
  }
}

TEST_P(BeamStepTest, VocabulariesOfSeveralBlocks) {
  int seed = 0;
  for (const int64_t vocabulary : {1023, 1024, 1025, 3100}) {
    for (const DType dtype : kFloatTypes.members()) {
      SCOPED_TRACE(++seed);
      RandomRow(seed, 3, vocabulary).Check(dtype);
    }
  }
  RandomRow(1, 2, 34000).Check();
}

TEST_P(BeamStepTest, MoreBeamsThanAWarpOrTheVocabulary) {
  for (int seed = 0; seed < 4; ++seed) RandomRow(seed, 40, 7).Check();
  // A GPU's block takes 8 beams, and a warp's lanes 32 of a list's entries.
  for (const int width : {8, 9, 34}) RandomRow(width, width, 1100).Check();
}

TEST_P(BeamStepTest, TiesGoToTheLowerParentAndThenTheLowerToken) {
  for (const int64_t vocabulary : {2, 2500}) {
    const Result result =
        LiveBeams(3, vocabulary, Values(3 * vocabulary, 1.0)).Run();
    const bool few = vocabulary == 2;
    EXPECT_EQ(result[kParents].values(), (Values{0, 0, few ? 1.0 : 0.0}));
    EXPECT_EQ(result[kTokens].values(), (Values{0, 1, few ? 0.0 : 2.0}));
  }
}

TEST_P(BeamStepTest, RisingLogitsAndBlocksThatAreRuledOut) {
  Row row = LiveBeams(2, 5200, Values(2 * 5200, -INFINITY));
  for (int c = 1100; c < 3000; ++c) row.logits[c] = c / 32.0;
  row.Check();
  row.logits[4096] = 93.5;
  row.Check();
}

TEST_P(BeamStepTest, BlocksThatRiseOrFallByAnyAmount) {
  std::mt19937 random(0);
  std::normal_distribution<float> noise;
  for (const float rise : {-90.0f, -3.0f, 1.3f, 3.9f, 4.1f, 30.0f, 300.0f}) {
    SCOPED_TRACE(rise);
    Row row = LiveBeams(1, 5000, Values(5000));
    for (int c = 0; c < 5000; ++c) {
      row.logits[c] = noise(random) + c / 1024 * rise;
    }
    row.Check();
  }
}

TEST_P(BeamStepTest, HugeLogitsAndMasks) {
  for (const float rest : {-INFINITY, -FLT_MAX, -1e9f}) {
    for (const float top : {-FLT_MAX, -1e9f, -104.5f, 3e7f, FLT_MAX}) {
      SCOPED_TRACE(::testing::Message() << top << " among " << rest);
      Row row = LiveBeams(1, 3000, Values(3000, rest));
      row.logits[1500] = row.logits[2999] = top;
      row.Check();
    }
  }
}

TEST_P(BeamStepTest, ACertainTokenCostsExactlyNothing) {
  for (const int token : {0, 1023, 1500, 2999}) {
    for (const float rest : {-INFINITY, -1e9f, -100.0f}) {
      Row row = LiveBeams(1, 3000, Values(3000, rest));
      row.logits[token] = 0.3f;
      EXPECT_EQ(row.Run()[kNextLogProbs].values(), Values{0}) << token;
    }
  }
}

// Each block has one high logit. The bans take the highest ones, so the picks
// come from further down than the best W blocks.
TEST_P(BeamStepTest, BansOnTheMaximaOfBlocks) {
  Row row = LiveBeams(2, 8192, Values(2 * 8192, 0.0));
  row.status[1] = kMissing;
  row.min_length = 5;
  for (int block = 0; block < 8; ++block) {
    row.logits[block * 1024 + 7] = 1 + block * 5 % 8;
  }
  for (const int block : {3, 6, 1, 4, 7, 2, 5, 0}) {
    row.ends.push_back(block * 1024 + 7);
    row.Check();
  }
}

TEST_P(BeamStepTest, ANanAmongRuledOutTokensMarksTheRow) {
  for (const int token : {5, 1030, 2099}) {
    Row row = LiveBeams(1, 2100, Values(2100, -INFINITY));
    row.logits[token] = NAN;
    EXPECT_EQ(row.Run()[kNextStatus].values(), Values{kMarked});
    row.logits[2000] = 50;
    EXPECT_EQ(row.Run()[kNextStatus].values(), Values{kMarked});
  }
}

TEST_P(BeamStepTest, ABadLogitAnywhereMarksTheRowUnlessItIsNotNeeded) {
  for (const double bad : {NAN, INFINITY}) {
    for (const int token : {0, 17, 1024, 2047, 2048, 2099}) {
      Row row = LiveBeams(2, 2100, Values(2 * 2100, 0.0));
      row.logits[2100 + token] = bad;
      EXPECT_EQ(row.Run()[kNextStatus].values(), Values(2, kMarked));
      row.status[1] = kEnded;
      row.Check();
      row.status[1] = kLive;
      row.prompt = {5, 6};
      row.Check();
    }
  }
}

TEST_P(BeamStepTest, ABadSettingMarksTheRow) {
  const Row good = LiveBeams(2, 3, Values(6, 0.0));
  std::vector<Row> rows(6, good);
  rows[0].ends = {0, 3};
  rows[1].ends = {-1};
  rows[2].ends = {0x1p32};
  rows[3].penalty = NAN;
  rows[4].prompt = {0, 3};
  rows[5].status[1] = kMarked;
  good.Check();
  for (const Row& row : rows) {
    EXPECT_EQ(row.Run()[kNextStatus].values(), Values(2, kMarked));
  }
}

TEST_P(BeamStepTest, OnlyAGpuDefersTheRefusalOfProbabilities) {
  for (const bool defer : {false, true}) {
    const testing::Arguments settings = {{kRefuseProbabilities, true},
                                         {kDeferRefusal, defer}};
    EXPECT_EQ(LiveBeams(1, 2, {0, 2})
                  .Run(DType::kFloat32, settings)[kNextStatus]
                  .values(),
              Values{kLive});
    const Result result =
        LiveBeams(2, 2, Values(4, 0.5)).Run(DType::kFloat32, settings);
    EXPECT_EQ(result.error.find("softmax") == std::string::npos,
              defer && testing::OnGpu());
    if (!testing::OnGpu()) continue;
    EXPECT_EQ(result[kNextStatus].values(),
              Values(2, defer ? kRefused : kMarked));
  }
}

}  // namespace
}  // namespace seqops::beam_step
