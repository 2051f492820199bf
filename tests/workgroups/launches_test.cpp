// Group kernels as the rest of the library sees them: limits, faults, variants, descriptors and inspection.
#include <numeric>

#include "support/cache.hpp"
#include "workgroups/agreement.hpp"

namespace accy::testing {
namespace {

using std::int64_t;
using Ints = std::vector<int>;

constexpr auto divide_body = [](Group<8, 2> g, Scalar<int> by, In<int, 1> x, Shared<int, 2, 8> tile, Out<int, 1> y) {
  auto i = g.group_id() * 16 + g.local_id(1) * 8 + g.local_id(0);
  tile.at(g.local_id(1), g.local_id(0)) = x(i) / by * 1;
  g.barrier();
  g.if_(i < y.shape(0), [&] { y.at(i) = tile(g.local_id(1), g.local_id(0)); });
};
constexpr auto divide = kernel<"divide(by, x, tile, y)">(divide_body);

constexpr Descriptor described = divide.descriptor();
static_assert(described.buffer_count == 3 && described.workgroup_size == Descriptor::WorkgroupSize{8, 2, 1});
static_assert(described.buffers[1].access == Access::workgroup && described.buffers[1].count == 16);
static_assert(described.buffers[2].name == "y" && described.entry_node_count == 3);
static_assert(divide.egraph().class_count < divide.egraph().node_count);

class Launches : public GroupTest {
 protected:
  template <class Kernel>
  static void check_division(const Kernel& kernel, int by, const Tensor<int, 1>& x) {
    const auto y = zeros<int>(dev(), x.shape());
    kernel.launch(groups((x.size() + 15) / 16), by, x, y);
    Ints expected = x.to_vector();
    for (int& value : expected) value /= by;
    EXPECT_TRUE(all_equal(y.to_vector(), expected));
  }
};
ACCY_ON_EVERY_DEVICE(Launches);

TEST_P(Launches, RunMoreGroupsThanADimensionOfVulkanAllows) {
  const auto number = trace("number", [](Group<1> g, Out<int, 2> y) {
    y.at(g.group_id(1), g.group_id(0)) = cast<int>(g.group_id(1) * g.group_count(0) + g.group_id(0));
  });
  Ints expected(140'002);
  std::iota(expected.begin(), expected.end(), 0);
  for (const Groups counts : {groups(70'001, 2), groups(2, 70'001)}) {
    const auto y = zeros<int>(dev(), {counts.y, counts.x});
    number.launch(counts, y);
    EXPECT_TRUE(all_equal(y.to_vector(), expected));
  }
}

TEST_P(Launches, CheckTheNumberOfGroups) {
  const auto x = tensor(dev(), Ints{4});
  const auto y = tensor(dev(), Ints{1});
  divide.launch(groups(3, 0), 2, x, y);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"\"divide\"", "negative", "[2, -1, 1]"},
                     [&] { divide.launch(groups(2, -1), 2, x, y); }));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, {"\"divide\"", "2^31 - 1"},
                     [&] { divide.launch(groups(int64_t{1} << 32U, int64_t{1} << 32U), 2, x, y); }));
  EXPECT_EQ(y.to_vector(), Ints{1});
}

TEST_P(Launches, AreRefusedWithTheLimitThatTheyPass) {
  const DeviceLimits& limits = dev().profile().limits;
  const auto y = zeros<int>(dev(), {1});
  const auto wide = trace("wide", [](Group<64, 64> /*g*/, Out<int, 1> y) { y.at(0) = 1; });
  EXPECT_TRUE(throws(ErrorCode::capability_mismatch,
                     {"\"wide\"", "4096 threads", std::to_string(limits.threads_per_group)},
                     [&] { wide.launch(groups(1), y); }));
  const auto deep = trace("deep", [](Group<1> /*g*/, Shared<int, 1 << 25> /*s*/, Out<int, 1> y) { y.at(0) = 1; });
  EXPECT_TRUE(throws(ErrorCode::capability_mismatch,
                     {"\"deep\"", "134217728 bytes", std::to_string(limits.shared_bytes)},
                     [&] { deep.launch(groups(1), y); }));
  EXPECT_EQ(y.to_vector(), Ints{0});
}

TEST_P(Launches, UseMoreSharedMemoryThanCudaGivesUnasked) {
  static constexpr int count = 20'000;
  if (dev().profile().limits.shared_bytes < 4 * int64_t{count}) GTEST_SKIP() << "too little shared memory";
  const auto body = [](Group<1024> g, In<int, 1> x, Shared<int, count> all, Out<int, 1> y) {
    g.for_(g.local_id(), count, 1024, [&](Index i) { all.at(i) = x(i); });
    g.barrier();
    g.for_(g.local_id(), count, 1024, [&](Index i) { y.at(i) = all(count - 1 - i); });
  };
  EXPECT_TRUE(agrees(body, groups(1), numbers<int>({count}), zeros<int>(dev(), {count})));
}

TEST_P(Launches, FinishALongLoopOrSayThatItWasCutShort) {
  const auto y = zeros<std::uint32_t>(dev(), {4});
  const auto run = [&] {
    return agrees(
        [](Group<4> g, Scalar<int> turns, Out<std::uint32_t, 1> y) {
          auto state = g.var(cast<std::uint32_t>(g.local_id()));
          g.for_(0, turns, [&](Index /*i*/) { state = state * 5 + 1; });
          y.at(g.local_id()) = state;
        },
        groups(1), 70'000, y);
  };
  EXPECT_TRUE(dev().profile().limits.loop_iterations == 0 ? run()
                                                          : throws(ErrorCode::limit_exceeded, {"cut short"}, run));
}

TEST_P(Launches, ReportStrayIndicesWhenAsked) {
  const ScopedVariable checking("ACCY_CHECK", "1");
  const auto shift =
      trace("shift", [](Group<4> g, Scalar<int64_t> from, Scalar<int64_t> to, In<int, 1> x, Out<int, 1> y) {
        auto t = g.local_id();
        auto value = where(t < 3, x(t + from) + 1, 0);
        g.barrier();
        y.at(t + to) = value;
      });
  const auto run = [&](int from, int to) {
    const auto y = zeros<int>(dev(), {4});
    shift.launch(groups(1), from, to, tensor(dev(), Ints{1, 2, 3, 4}), y);
    return y.to_vector();
  };
  EXPECT_EQ(run(1, 0), (Ints{3, 4, 5, 0}));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"\"shift\"", "index 4 "}, [&] { run(2, 0); }));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"\"shift\"", "index -1 "}, [&] { run(0, -1); }));
}

TEST_P(Launches, ShareAFewVariantsAmongManySizes) {
  const auto own = trace("sizes", divide_body).with({.specialize = false});
  for (int count = 1; count < 100; ++count) check_division(own, count, numbers<int>({count}));
  EXPECT_EQ(own.stats(dev()).launches, 99U);
  EXPECT_LE(own.stats(dev()).variants, 4U);
}

TEST_P(Launches, RunAnyLayoutAtOnceWhenPrepared) {
  const auto own = trace("prepared", divide_body);
  const auto x = numbers<int>({64});
  own.prepare(groups(4), 3, x, x).get();
  check_division(own, 3, flip(slice(x, axis<0>, 1, 60, 3), axis<0>));
  check_division(own, -2, numbers<int>({1000}));

  const auto fixed = trace("fixed", [](Group<4> g, InOut<int, dims<4>> y) { y.at(g.local_id()) += 1; });
  const auto y = zeros<int>(dev(), {8});
  fixed.prepare(groups(1), slice(y, axis<0>, 0, 4)).get();
  fixed.launch(groups(1), slice(y, axis<0>, 1, 8, 2));
  EXPECT_EQ(y.to_vector(), (Ints{0, 1, 0, 1, 0, 1, 0, 1}));
}

TEST_P(Launches, SpecializeOnAStableScalar) {
  const auto own = trace("specialized", divide_body);
  const auto x = numbers<int>({1 << 16});
  const auto y = zeros<int>(dev(), x.shape());
  for (int round = 0; round < 100'000 && own.stats(dev()).specialized_launches < 4; ++round) {
    for (int k = 0; k < 8; ++k) own.launch(groups(1 << 12), 7, x, y);
    dev().synchronize();
  }
  EXPECT_GE(own.stats(dev()).specialized_launches, 4U);
  for (const int by : {7, 7, 5}) check_division(own, by, x);
}

TEST_P(Launches, AreExplainedAndTuned) {
  const auto x = numbers<int>({40});
  const auto y = zeros<int>(dev(), {40});
  const Explanation explanation = divide.explain(groups(3), 2, x, y);
  EXPECT_EQ(explanation.launch_count, 1U);
  EXPECT_EQ(explanation.temporary_bytes, 0U);
  for (const char* words : {"multiply-by-one", "barrier", "threads=8x2x1", "shared=64", "3 groups"}) {
    EXPECT_NE(explanation.text.find(words), std::string::npos) << words << " in " << explanation.text;
  }
  divide.tune(groups(3), 2, x, y);
  EXPECT_EQ(y.to_vector(), Ints(40));
  check_division(divide, 2, x);
}

TEST(GroupKernels, AreEmittedWithoutADevice) {
  for (const Target target : {Target::cpu(), Target::vulkan()}) {
    const std::vector<Artifact> artifacts = divide.emit(target);
    ASSERT_EQ(artifacts.size(), 1U);
    EXPECT_NE(artifacts[0].code.find("accy_group"), std::string::npos);
  }
}

TEST(GroupKernels, TracedAtRunTimeThrowTheirMistakes) {
  const auto refuses = [](std::string_view words, const auto& body) {
    return throws(ErrorCode::invalid_argument, {words}, [&] { (void)trace("k", body); });
  };
  EXPECT_TRUE(refuses("a barrier", [](Group<4> g) { g.for_(0, g.local_id(), [&](Index /*i*/) { g.barrier(); }); }));
  EXPECT_TRUE(refuses("a barrier", [](Group<4> g) {
    auto n = g.var(0);
    g.while_([&] { return n < 3; },
             [&] {
               g.barrier();
               g.if_(g.local_id() == 0, [&] { n += 1; });
             });
  }));
  EXPECT_TRUE(refuses("escapes", [](Group<4> g, Out<int64_t, 1> y) {
    auto i = g.local_id();
    g.for_(0, 3, [&](Index /*turn*/) {
      y.at(i) = i;
      i += 4;
    });
  }));
  EXPECT_TRUE(refuses("single elements", [](Group<4> /*g*/, InOut<int, 1> y) {
    auto before = y.value();
    y.at(0) = 1;
    y.at(1) = before(0);
  }));
}

}  // namespace
}  // namespace accy::testing
