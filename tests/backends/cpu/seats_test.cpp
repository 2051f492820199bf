// Which threads move when they find themselves on one core.
#include "backends/cpu/seats.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

namespace accy::testing {
namespace {

using backends::cpu::Seats;

cpu_set_t affinity() {
  cpu_set_t cores;
  EXPECT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
  return cores;
}

class SharedCore : public ::testing::Test {
 protected:
  void SetUp() override {
    if (CPU_COUNT(&all) < 2) GTEST_SKIP() << "this process may use only one core";
    CPU_SET(core, &one);
  }

  /// On a new thread that starts on `core`, and may then use the `allowed` ones.
  void take(int thread, const cpu_set_t& allowed) {
    std::jthread([&] {
      ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
      ASSERT_EQ(sched_setaffinity(0, sizeof allowed, &allowed), 0);
      seats.take(thread);
      const cpu_set_t afterwards = affinity();
      EXPECT_TRUE(CPU_EQUAL(&afterwards, &allowed));
    }).join();
  }

  const int core = sched_getcpu();
  const cpu_set_t all = affinity();
  cpu_set_t one{};
  Seats seats{3};
};

TEST_F(SharedCore, IsLeftByAHelperWhoseAffinityStaysAsItWas) {
  for (const int first : {0, 2}) {
    take(first, one);
    take(1, all);
    EXPECT_EQ(seats.core_of(first), core);
    EXPECT_NE(seats.core_of(1), core);
    EXPECT_NE(seats.core_of(1), Seats::nowhere);
    seats.leave(first);
    seats.leave(1);
  }
}

TEST_F(SharedCore, IsKeptByAHelperThatMayUseNoOther) {
  take(0, one);
  take(1, one);
  EXPECT_EQ(seats.core_of(1), core);
}

}  // namespace
}  // namespace accy::testing
