// Python's tests compare whole searches with every path. These are for the
// sanitisers.

#include "tf_ops/ops/text/extend/op.h"

#include <cstdint>

#include "tf_ops/ops/text/search/test_tables.h"

namespace seqops::text::extend {
namespace {

// One slot, whose hypothesis takes `token` and then goes on.
Result Round(search::Tables& tables, const Values& prefix, double token) {
  return RunOp(
      Definition(),
      tables.With(1e30, {{search::kBeamWidth, 2},
                         {kPromisedWidth, 1},
                         {kPrefixes,
                          Tensor(kInt, {1, 1, int64_t(prefix.size())}, prefix)},
                         {kNewTokens, Tensor(kInt, {1, 1}, {token})},
                         {kLogProbs, Tensor(kFloat, {1, 4}, {-1, -2, -3, -4})},
                         {kPlaces, Tensor(kInt, {1, 1}, {0.0})}}));
}

TEST(TextExtendTest, ATextEndsWithTheTermsOfTheSearch) {
  search::Tables tables;
  Result result = Round(tables, {}, -1);
  for (const double token : {2, 3, 1, 2, 1, 3}) {
    ASSERT_EQ(result.error, "");
    result = Round(tables, result[kNextPrefixes].values(), token);
  }
  EXPECT_NEAR(result[kTerms].values()[2],
              tables.TermsOf("ab a b", /*has_lexicon=*/false), 1e-6);
}

TEST(TextExtendTest, AForgedPrefixCausesNoStrayAccess) {
  search::Tables tables;
  const Values sound = Round(tables, {}, 2)[kNextPrefixes].values();
  int refused = 0, accepted = 0;
  for (size_t cell = 0; cell < sound.size(); ++cell) {
    for (const int32_t odd : {INT32_MIN, -2, 0, 3, INT32_MAX}) {
      Values cells = sound;
      cells[cell] = odd;
      ++(Round(tables, cells, 1).error.empty() ? accepted : refused);
    }
  }
  EXPECT_GT(refused, 20);
  EXPECT_GT(accepted, 20);
}

}  // namespace
}  // namespace seqops::text::extend
