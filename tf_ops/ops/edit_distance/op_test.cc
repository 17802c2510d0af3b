#include "tf_ops/ops/edit_distance/op.h"

#include <algorithm>
#include <random>
#include <vector>

#include "tf_ops/ops/edit_distance/test_reference.h"
#include "tf_ops/testing/run_op.h"

namespace seqops::edit_distance {
namespace {

using testing::Arguments;
using testing::RunOp;

constexpr DType kInt = DType::kInt32, kLong = DType::kInt64;

SEQOPS_TEST_ON(EditDistanceTest, "baseline", SEQOPS_GPU);

enum class Form { kPadded, kWithLengths, kRagged };

void AddSide(const SideInputs& side, const Rows& rows, Form form, DType dtype,
             Arguments& arguments) {
  const int64_t batch = rows.size();
  int64_t width = 0;
  for (const Values& row : rows) width = std::max<int64_t>(width, row.size());
  width += 2;
  Values tokens, sizes;
  for (Values row : rows) {
    sizes.push_back(row.size() + (form == Form::kRagged) * tokens.size());
    if (form == Form::kPadded) row.insert(row.begin() + row.size() / 2, -5);
    if (form != Form::kRagged)
      row.resize(width, form == Form::kPadded ? -1 : 1);
    tokens.insert(tokens.end(), row.begin(), row.end());
  }
  const int64_t count = tokens.size();
  const Shape shape =
      form == Form::kRagged ? Shape{count} : Shape{batch, width};
  arguments.push_back({side.tokens, {dtype, shape, tokens}});
  if (form == Form::kPadded) return;
  arguments.push_back({form == Form::kRagged ? side.limits : side.length,
                       {dtype, {batch}, sizes}});
}

void Check(const Rows& hypotheses, const Rows& references, int64_t separator,
           int variant, DType reference_type = kInt) {
  SCOPED_TRACE(Concat("separator ", separator, ", variant ", variant));
  Arguments arguments = {{kSeparator, separator}};
  AddSide(kHypotheses, hypotheses, Form(variant % 3), kLong, arguments);
  AddSide(kReferences, references, Form(variant / 3 % 3), reference_type,
          arguments);
  Values distances, counts;
  for (size_t row = 0; row < references.size(); ++row) {
    const Rows units = Units(references[row], separator);
    distances.push_back(
        PlainDistance(Units(hypotheses[row], separator), units));
    counts.push_back(units.size());
  }
  const auto result = RunOp(Definition(), arguments);
  ASSERT_EQ(result.error, "");
  EXPECT_EQ(result[kDistances].values(), distances);
  EXPECT_EQ(result[kReferenceUnits].values(), counts);
}

// Even rows are unrelated. In odd ones the hypothesis is a spoilt reference.
void CheckRandom(const std::vector<int>& sizes, int alphabet, int64_t separator,
                 int variant) {
  std::mt19937 random(variant * 7 + alphabet);
  Rows hypotheses, references;
  for (const int size : sizes) {
    const bool related = references.size() % 2;
    Values& reference = references.emplace_back();
    Values& hypothesis = hypotheses.emplace_back();
    for (int i = 0; i < size; ++i) {
      reference.push_back(random() % alphabet);
      if (related && random() % 9) hypothesis.push_back(reference.back());
      if (random() % (related ? 9 : 2) == 0) {
        hypothesis.push_back(random() % alphabet);
      }
    }
  }
  Check(hypotheses, references, separator, variant);
}

TEST_P(EditDistanceTest, EveryFormAroundTheEdgesOfBands) {
  for (int variant = 0; variant < 9; ++variant) {
    const std::vector<int> sizes = {0, 1, 31, 32, 33, 63, 64, 65, 128, 129};
    CheckRandom(sizes, variant % 2 ? 3 : 500, -1, variant);
    CheckRandom({0, 1, 9, 150, 300}, 3, variant % 3, variant);
  }
}

TEST_P(EditDistanceTest, MoreBandsThanAWarpHasLanes) {
  CheckRandom({1023, 1023, 1024, 1025}, 4, -1, 8);
  CheckRandom({3, 2100}, 100000, -1, 0);
  CheckRandom({3, 6000}, 4, 0, 4);  // Over 1,024 words.
}

TEST_P(EditDistanceTest, EmptyRowsAndWords) {
  for (int variant = 0; variant < 9; variant += 4) {
    Check({{}, {1, 2}, {0, 0}, {1, 2}}, {{1, 2}, {}, {0}, {0, 1, 0, 0, 2, 0}},
          0, variant);
    Check({{}, {}}, {{}, {}}, -1, variant);
  }
}

TEST_P(EditDistanceTest, TokensThatDifferOnlyInTheirHighBits) {
  Check({{0x1p32, 0x1p33, 0}}, {{0, 0x1p33, 0x1p40}}, -1, 0, kLong);
  Check({{-1, -2, 4}}, {{-1, -3, 4}}, -1, 5);
}

TEST_P(EditDistanceTest, ABadLengthSpoilsItsRowAndABadLimitAll) {
  const Arguments tokens = {{kHypotheses.tokens, {kInt, {2, 2}, {1, 2, 3, 4}}},
                            {kReferences.tokens, {kInt, {3}, {1, 3, 4}}}};
  const auto run = [&](Values lengths, Values limits) {
    Arguments arguments = tokens;
    arguments.push_back({kHypotheses.length, {kInt, {2}, lengths}});
    arguments.push_back({kReferences.limits, {kLong, {2}, limits}});
    return RunOp(Definition(), arguments);
  };
  EXPECT_EQ(run({2, 3}, {1, 3}).error,
            "hypothesis_length: row 1 is 3, but must be from 0 to 2, the "
            "number of positions in hypotheses.");
  if (testing::OnGpu()) {
    EXPECT_EQ(run({2, 3}, {1, 3})[kDistances].values(), (Values{1, -1}));
  }
  for (const Values& limits : Rows{{-1, 3}, {4, 3}, {1, 2}, {1, 4}}) {
    const auto result = run({2, 2}, limits);
    EXPECT_EQ(result.error,
              "The row_splits of references must rise from 0 to 3, the "
              "number of values.");
    if (testing::OnGpu()) {
      EXPECT_EQ(result[kDistances].values(), (Values{-1, -1}));
    }
  }
}

// The classes spell nothing, "a", " ", " b ", and the two bytes of "\u00e9".
testing::Result CompareTexts(const Rows& hypotheses, const Rows& references,
                             Form form, int64_t separator) {
  Arguments arguments = {
      {kSpellings, {kInt, {7}, {'a', ' ', ' ', 'b', ' ', 0xc3, 0xa9}}},
      {kSpellingLimits, {kInt, {6}, {0, 1, 2, 5, 6, 7}}},
      {kLongestSpelling, 3},
      {kSeparator, separator}};
  AddSide(kHypotheses, hypotheses, form, kInt, arguments);
  AddSide(kReferences, references, form, kLong, arguments);
  return RunOp(Definition(), arguments);
}

TEST_P(EditDistanceTest, ComparesTheTextsThatRowsSpell) {
  // "a b" and "a b"; "\u00e9a" and "a b a"; 300 times "a", and nothing.
  const Rows hypotheses = {{2, 1, 3}, {4, 0, 5, 1}, Values(300, 1)};
  const Rows references = {{1, 2, 0, 3, 2}, {1, 3, 1}, {2}};
  for (const Form form : {Form::kPadded, Form::kWithLengths}) {
    const auto characters = CompareTexts(hypotheses, references, form, -1);
    EXPECT_EQ(characters[kDistances].values(), (Values{0, 4, 300}));
    EXPECT_EQ(characters[kReferenceUnits].values(), (Values{3, 5, 0}));
    const auto words = CompareTexts(hypotheses, references, form, ' ');
    EXPECT_EQ(words[kDistances].values(), (Values{0, 3, 1}));
    EXPECT_EQ(words[kReferenceUnits].values(), (Values{2, 3, 0}));
  }
}

TEST_P(EditDistanceTest, RefusesToSpellWhatIsNoClass) {
  for (const double token : {6, -1}) {
    const auto result =
        CompareTexts({{1}, {1}}, {{3}, {1, token}}, Form::kWithLengths, -1);
    EXPECT_EQ(result.error,
              Concat("references: row 1, position 1 is ", int(token),
                     ", but the vocabulary has only 6 classes."));
    if (testing::OnGpu()) {
      EXPECT_EQ(result[kDistances].values(), (Values{1, -1}));
    }
  }
  EXPECT_EQ(CompareTexts({{1}}, {{1}}, Form::kRagged, -1).error,
            "Ragged hypotheses take no spellings.");
}

}  // namespace
}  // namespace seqops::edit_distance
