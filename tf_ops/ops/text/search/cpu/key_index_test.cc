#include "tf_ops/ops/text/search/cpu/key_index.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>

#include "gtest/gtest.h"

namespace seqops::text::search {
namespace {

struct Item {
  uint64_t key;
};

// Many keys are equal, and many more share their low bits, and so a bucket.
TEST(KeyIndex, AgreesWithAMapAsItGrowsAndIsCleared) {
  std::mt19937 random(0);
  const auto draw = [&] {
    const uint64_t high = random() % 20;
    return high << 40 | random() % 30;
  };
  KeyIndex index;
  for (const int32_t size : {0, 3, 700, 40, 3000, 1}) {
    HostVector<Item> items(size);
    for (Item& item : items) item.key = draw();
    index.Assign(items, &Item::key);
    for (int32_t i = 0; i < size; ++i) {
      items.push_back({draw()});
      index.Add(items.back().key);
    }
    std::map<uint64_t, int32_t> last;
    for (int32_t i = 0; i < 2 * size; ++i) {
      const auto before = last.find(items[i].key);
      if (before == last.end()) {
        EXPECT_LT(index.Before(i), 0);
      } else {
        EXPECT_EQ(index.Before(i), before->second);
        EXPECT_TRUE(index.MayRepeat(i));
      }
      last[items[i].key] = i;
    }
    for (int i = 0; i < 1000; ++i) {
      const uint64_t key = draw();
      EXPECT_EQ(std::max(index.Find(key), -1),
                last.count(key) ? last[key] : -1);
    }
  }
}

}  // namespace
}  // namespace seqops::text::search
