// Indices out of range, `ACCY_CHECK`, and loops that a device cuts short.
#include <cstdlib>
#include <limits>

#include <accy/accy.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

using std::int64_t;
using Ints = std::vector<int>;

constexpr auto pick =
    kernel<"pick(x, at, y)">([](In<int, 1> x, In<int64_t, 1> at, Out<int, 1> y) { y = take(x, at, axis<0>); });

class Faults : public DeviceTest {
 protected:
  static Tensor<int64_t, 1> at(std::initializer_list<int64_t> indices) { return tensor(dev(), std::vector(indices)); }
  static Tensor<int, 1> table() { return tensor(dev(), Ints{10, 20, 30}); }
  [[nodiscard]] static bool runs_apart() { return dev().backend() != Backend::cpu; }
};
ACCY_ON_EVERY_DEVICE(Faults);

TEST_P(Faults, ReadingNamesTheKernelAndTheIndex) {
  auto y = zeros<int>(dev(), {2});
  // The second would be in range if it were narrowed to 32 bits first.
  for (const int64_t bad : {int64_t{3}, (int64_t{1} << 32U) + 1, int64_t{-1}, std::numeric_limits<int64_t>::min()}) {
    EXPECT_TRUE(throws(ErrorCode::out_of_range, {"take in \"pick\"", "index " + std::to_string(bad) + " "}, [&] {
      pick(table(), at({0, bad}), y);
      (void)y.to_vector();
    }));
  }
  EXPECT_NO_THROW(dev().synchronize());
  pick(table(), at({2, 0}), y);
  EXPECT_EQ(y.to_vector(), (Ints{30, 10}));
}

TEST_P(Faults, WaitingThrowsOnceAndOnlyForThatQueue) {
  auto y = zeros<int>(dev(), {1});
  const Queue side = dev().new_queue();
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 7"}, [&] {
    pick.on(side)(table(), at({7}), y);
    EXPECT_NO_THROW(dev().default_queue().synchronize());
    side.synchronize();
  }));
  EXPECT_NO_THROW(side.synchronize());
  EXPECT_EQ(throws(ErrorCode::out_of_range, {"index 7"}, [&] { (void)y.to_vector(); }), runs_apart());
}

TEST_P(Faults, WhatIsMadeFromASpoiledTensorIsSpoiled) {
  auto y = zeros<int>(dev(), {1});
  auto good = zeros<int>(dev(), {1});
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 9"}, [&] {
    pick(table(), at({9}), y);
    pick(table(), at({1}), good);
    const auto derived = eval(y + 1).copy();
    EXPECT_EQ(good.to_vector(), Ints{20});
    (void)derived.to_vector();
  }));
}

TEST_P(Faults, OneAmongManyLaunchesIsKept) {
  auto y = zeros<int>(dev(), {1});
  const auto x = table();
  const auto good = at({1});
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 5"}, [&] {
    for (int k = 0; k < 600; ++k) pick(x, k == 300 ? at({5}) : good, y);
    dev().synchronize();
  }));
}

TEST_P(Faults, AnEmptyArrayHasNoElementToRead) {
  const auto none = zeros<int>(dev(), {0});
  const auto padded = trace("padded", [](In<int, 1> x) {
    return tabulate({x.shape(0) + 3}, [&](Index i) { return x(i) + clamped(x + 1)(i) + wrapped(x)(i); });
  });
  EXPECT_EQ(padded(none).to_vector(), (Ints{0, 0, 0}));
  auto y = zeros<int>(dev(), {1});
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 0"}, [&] {
    pick(none, at({0}), y);
    (void)y.to_vector();
  }));
}

TEST_P(Faults, LanesPastTheEndNeitherFaultNorKeepALoopAlive) {
  // A lane that loads nothing holds 0, which is out of range here, and from which the loop never ends.
  const auto steps = trace("steps", [](In<int, 1> x, In<int, 1> from) {
    auto [last, count] = while_loop(
        std::tuple{from, take(x, from - 1, axis<0>)}, [](auto n, auto) { return n != 1; },
        [](auto n, auto total) { return std::tuple{n / 2, total + 1}; });
    return count;
  });
  EXPECT_EQ(steps(table(), tensor(dev(), Ints{1, 2, 3, 3, 1})).to_vector(), (Ints{10, 21, 31, 31, 10}));
}

TEST_P(Faults, ALoopIsNeverCutShortInSilence) {
  const auto walk = trace("walk(x, steps)", [](In<int, 1> x, Scalar<int> steps) {
    return std::get<0>(while_loop(
        std::tuple{x, 0}, [&](auto, auto n) { return n < steps; },
        [](auto value, auto n) { return std::tuple{(value * 5 + 1) % 8, n + 1}; }));
  });
  const auto start = tensor(dev(), Ints{3, 6});
  const auto long_walk = [&] { EXPECT_EQ(walk(start, 200'000).to_vector(), (Ints{3, 6})); };
  if (dev().profile().limits.loop_iterations == 0) return long_walk();
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, {"\"walk\""}, long_walk));
  EXPECT_EQ(walk(start, 800).to_vector(), (Ints{3, 6}));
}

class CheckedIndices : public Faults {
 protected:
  CheckedIndices() { setenv("ACCY_CHECK", "1", 1); }
  ~CheckedIndices() override { unsetenv("ACCY_CHECK"); }

  template <class Body>
  static Ints run(Body body) {
    return trace("probe(x)",
                 [&](In<int, 1> x) { return tabulate(x.shape(), [&](Index i) { return body(x, i); }); })(table())
        .to_vector();
  }
};
ACCY_ON_EVERY_DEVICE(CheckedIndices);

TEST_P(CheckedIndices, AReadThatIsUsedIsReported) {
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"\"probe\"", "index -1"},
                     [] { run([](auto x, Index i) { return x(i - 1) * 2; }); }));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 3"}, [] {
    run([](auto x, Index i) {
      return cast<int>(while_loop(i, [&](Index k) { return x(k) != 0; }, [](Index k) { return k + 1; }));
    });
  }));
}

TEST_P(CheckedIndices, ADiscardedArmIsNot) {
  EXPECT_EQ(run([](auto x, Index i) { return where(i > 0, x(i - 1) * 2, clamped(x)(i + 9)); }), (Ints{30, 20, 40}));
  const auto total = [](auto x, Index i) {
    return fold(0, 2 * i + 1, 0, [&](Index k, auto sum) { return sum + x(k); });
  };
  EXPECT_EQ(run([&](auto x, Index i) { return where(i < 2, total(x, i), -1); }), (Ints{10, 60, -1}));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 4"}, [&] { run(total); }));
}

}  // namespace
}  // namespace accy::testing
