#include "tf_ops/adapters/tensorflow_c/threads.h"

#include <cstdlib>
#include <thread>

#include "gtest/gtest.h"

namespace seqops::tensorflow_c {
namespace {

TEST(IntraOpThreadsTest, TheSettingComesBeforeTheVariable) {
  setenv("TF_NUM_INTRAOP_THREADS", "900", true);
  EXPECT_EQ(IntraOpThreads(3), 3);
  EXPECT_EQ(IntraOpThreads(0), 900);
  setenv("TF_NUM_INTRAOP_THREADS", "many", true);
  EXPECT_GE(IntraOpThreads(0), 1);
  EXPECT_LE(IntraOpThreads(0), int(std::thread::hardware_concurrency()));
}

}  // namespace
}  // namespace seqops::tensorflow_c
