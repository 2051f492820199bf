// Capture and replay: what runs when, what a recording keeps, and what it refuses.
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <thread>
#include <vector>

#include <accy/accy.hpp>
#include <accy/interop/capture.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

using Ints = std::vector<int>;

constexpr auto advance = kernel<"advance(x, by)">([](InOut<int, 1> x, Scalar<int> by) { x = x * 2 + by; });
constexpr auto plus_one = kernel<"plus_one(x)">([](In<int, 1> x) { return x + 1; });
constexpr auto running = kernel<"running(x)">([](In<int, 1> x) { return cumulative_sum(x, axis<0>); });
constexpr auto pick =
    kernel<"pick(x, at, y)">([](In<int, 1> x, In<int, 1> at, Out<int, 1> y) { y = take(x, at, axis<0>); });
constexpr auto product = kernel<"product(a, b)">([](In<float, 2> a, In<float, 2> b) { return matmul(a, b); });

class Capture : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Capture);

TEST_P(Capture, RunsNothingUntilEachReplay) {
  const auto x = tensor(dev(), {1, 2});
  const Recording step = capture(dev(), [&] {
    advance(x, 1);
    advance(x, 10);
  });
  EXPECT_EQ(step.device(), dev());
  EXPECT_EQ(step.launch_count(), 2);
  EXPECT_EQ(x.to_vector(), (Ints{1, 2}));
  step.replay();
  advance(x, 0);
  step.replay();
  advance(x, 0);
  EXPECT_EQ(x.to_vector(), (Ints{280, 344}));

  const Recording nothing = capture(dev(), [] {});
  nothing.replay();
  EXPECT_EQ(nothing.launch_count(), 0);
}

TEST_P(Capture, CarriesStateFromOneReplayToTheNext) {
  const auto state = tensor(dev(), {0, 5});
  Tensor<int, 1> next;
  const Recording step = capture(state.device(), [&] {
    next = plus_one(state);
    state.assign(next);
  });
  for (int k = 0; k < 100; ++k) step.replay();
  EXPECT_EQ(next.to_vector(), (Ints{100, 105}));
}

TEST_P(Capture, FillsResultsAndCopiesFromTheInputsOfEachReplay) {
  constexpr int count = 100'003;
  const auto x = empty<int>(dev(), {count});
  Tensor<int, 1> sums;
  Tensor<int, 1> twos;
  const Recording step = capture(dev(), [&] {
    sums = running(flip(plus_one(x.copy())).copy());
    twos = zeros<int>(dev(), {3});
    advance(twos, 2);
  });
  for (const int first : {0, 5, -9}) {
    Ints host(count);
    for (int k = 0; k < count; ++k) host[k] = first + k % 13;
    x.copy_from(host);
    // These would take the recording's memory if it had gone back to the pool.
    const auto bystander = full<int>(dev(), {count}, 7);
    step.replay();
    Ints expected(count);
    for (int& value : host) ++value;
    std::partial_sum(host.rbegin(), host.rend(), expected.begin());
    EXPECT_EQ(sums.to_vector(), expected);
    EXPECT_EQ(twos.to_vector(), Ints(3, 2));
    EXPECT_EQ(bystander.to_vector(), Ints(count, 7));
  }
}

TEST_P(Capture, ReusesTheMemoryOfResultsThatWereDropped) {
  const auto x = tensor(dev(), {1, 2, 3});
  Tensor<int, 1> y = x;
  Tensor<int, 1> early;
  std::vector<const int*> places;
  const Recording chain = capture(dev(), [&] {
    early = plus_one(x);
    for (int k = 0; k < 300; ++k) places.push_back((y = plus_one(y)).data());
  });
  EXPECT_EQ(std::erase(places, y.data()), 150);
  chain.replay();
  chain.replay();
  EXPECT_EQ(y.to_vector(), (Ints{301, 302, 303}));
  EXPECT_EQ(early.to_vector(), (Ints{2, 3, 4}));
}

TEST_P(Capture, OutlivesItsKernelAndInputsAndMayGoWhileItRuns) {
  const auto y = zeros<int>(dev(), {2});
  std::optional<Recording> step;
  std::thread([&] {
    const auto add = trace("add(x, y)", [](In<int, 1> x, InOut<int, 1> total) { total = total + x * 3; });
    const auto x = tensor(dev(), {1, 2});
    step = capture(dev(), [&] { add(x, y); });
  }).join();
  dev().synchronize();
  const auto bystander = tensor(dev(), {100, 200});
  for (int k = 0; k < 500; ++k) step->replay();
  step.reset();
  EXPECT_EQ(y.to_vector(), (Ints{1500, 3000}));
}

TEST_P(Capture, ReplaysFromManyThreadsAndQueuesInTurn) {
  const auto x = zeros<int>(dev(), {1 << 16});
  const Recording step = capture(dev(), [&] { x.assign(plus_one(x)); });
  const auto work = [&] {
    const Queue queue = dev().new_queue();
    for (int k = 0; k < 40; ++k) step.replay(queue);
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_EQ(x.to_vector(), Ints(1 << 16, 80));
}

TEST_P(Capture, LeavesOtherThreadsAlone) {
  const auto x = tensor(dev(), {1});
  const Recording step = capture(dev(), [&] {
    std::thread([] { EXPECT_EQ(plus_one(tensor(dev(), {5})).item(), 6); }).join();
    advance(x, 0);
  });
  EXPECT_EQ(step.launch_count(), 1);
}

TEST_P(Capture, KeepsMoreArgumentsThanPushConstantsHold) {
  const auto wide = trace("wide", [](In<int, 4> a, In<int, 4> b, In<int, 4> c, In<int, 4> d, In<int, 4> e, In<int, 4> f,
                                     In<int, 4> g, In<int, 4> h) { return a + b * c + d * e + f * g + h; });
  Ints host(81);
  std::iota(host.begin(), host.end(), 0);
  const auto x = tensor(dev(), host, {3, 3, 3, 3});
  const auto run = [&](const Tensor<int, 4>& t) {
    return wide(t, transpose(t), flip(t, axis<0>), flip(t, axis<1>), flip(t, axis<2>), permute<1, 0, 2, 3>(t),
                permute<2, 1, 0, 3>(t), permute<0, 2, 1, 3>(t));
  };
  Tensor<int, 4> y;
  capture(dev(), [&] { y = run(run(x)); }).replay();
  EXPECT_EQ(y.to_vector(), run(run(x)).to_vector());
}

TEST_P(Capture, RecordsTheTunedProductWhicheverLibraryMakesIt) {
  // Under racecheck each of the tuner's launches would take 14 s at the size where cuBLAS may win.
  const int large = std::getenv("ACCY_TEST_RACECHECK") != nullptr ? 128 : 1024;
  const int n = dev().backend() == Backend::cuda ? large : 24;
  const auto a = full<float>(dev(), {n, n}, 1);
  if (dev().backend() == Backend::cuda) product.tune(a, a);
  Tensor<float, 2> c;
  const Recording step = capture(dev(), [&] { c = product(product(a, a), a); });
  a.assign(2.F);
  step.replay();
  EXPECT_EQ(c.to_vector(), std::vector<float>(c.size(), 8.F * n * n));
}

TEST_P(Capture, IsNotDisturbedByTrialsAndIsNotCounted) {
  const auto x = zeros<int>(dev(), {1 << 16});
  const auto fresh = trace("fresh(x, by)", [](InOut<int, 1> y, Scalar<int> by) { y = y + 21 / by; });
  int expected = 0;
  for (int round = 0; round < 20; ++round, expected += 3 * 51) {
    for (int k = 0; k < 50; ++k) fresh(x, 7);
    capture(dev(), [&] { fresh(x, 7); }).replay();
  }
  EXPECT_EQ(x.to_vector(), Ints(1 << 16, expected));
  EXPECT_EQ(fresh.stats(dev()).launches, 1000);
}

TEST_P(Capture, ReportsTheFaultOfOneReplayAndRecovers) {
  const auto table = tensor(dev(), {10, 20, 30});
  const auto at = tensor(dev(), {0, 3});
  const auto y = zeros<int>(dev(), {2});
  Tensor<int, 1> z;
  const Recording step = capture(dev(), [&] {
    pick(table, at, y);
    z = plus_one(y);
  });
  EXPECT_EQ(step.launch_count(), 2);
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"take in ", "\"pick\"", "index 3 "}, [&] {
    step.replay();
    return z.to_vector();
  }));
  at.copy_from(Ints{2, 1});
  for (int k = 0; k < 300; ++k) step.replay();
  EXPECT_EQ(z.to_vector(), (Ints{31, 21}));
}

TEST_P(Capture, PassesOnAFaultOfItsInput) {
  if (dev().backend() == Backend::cpu) GTEST_SKIP() << "the CPU throws at once";
  const auto y = zeros<int>(dev(), {1});
  Tensor<int, 1> z;
  const Recording step = capture(dev(), [&] { z = plus_one(y); });
  pick(tensor(dev(), {1}), tensor(dev(), {4}), y);
  step.replay();
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 4 "}, [&] { return z.item(); }));
}

TEST_P(Capture, RefusesWhatAReplayCouldNotRepeatAndEnds) {
  const auto x = tensor(dev(), {1});
  const Queue queue = dev().new_queue();
  const Event event = queue.record();
  const Recording other = capture(dev(), [] {});
  const auto refuses = [&](std::string_view words, const std::function<void()>& action) {
    return throws(ErrorCode::invalid_argument, {"capture: ", words}, [&] {
      return capture(dev(), [&] {
        advance(x, 1);
        action();
      });
    });
  };
  EXPECT_TRUE(refuses("a read by the host", [&] { static_cast<void>(x.item()); }));
  EXPECT_TRUE(refuses("a copy from the host", [&] { x.copy_from(Ints{2}); }));
  EXPECT_TRUE(refuses("waiting for a device", [&] { dev().synchronize(); }));
  EXPECT_TRUE(refuses("waiting for a queue", [&] { queue.synchronize(); }));
  EXPECT_TRUE(refuses("an event", [&] { static_cast<void>(queue.record()); }));
  EXPECT_TRUE(refuses("waiting for an event", [&] { queue.wait(event); }));
  EXPECT_TRUE(refuses("timing a kernel", [&] { advance.tune(x, 1); }));
  EXPECT_TRUE(refuses("a replay", [&] { other.replay(); }));
  EXPECT_TRUE(refuses("another capture", [&] { static_cast<void>(capture(dev(), [] {})); }));
  advance(x, 0);
  EXPECT_EQ(x.item(), 2);
}

TEST_P(Capture, RefusesOtherDevicesAndHostRanges) {
  const Device cpu = device("cpu");
  const auto x = tensor(dev(), {1});
  if (dev() == cpu) {
    Ints host{1};
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"\"advance\" is given a host range"},
                       [&] { return capture(cpu, [&] { advance(host, 1); }); }));
    return;
  }
  const auto refuses = [&](const std::function<void()>& action) {
    return throws(ErrorCode::device_mismatch, {dev().name(), "cpu"}, action);
  };
  EXPECT_TRUE(refuses([&] { static_cast<void>(capture(cpu, [&] { advance(x, 1); })); }));
  EXPECT_TRUE(refuses([&] { static_cast<void>(capture(cpu, [&] { static_cast<void>(x.copy()); })); }));
  EXPECT_TRUE(refuses([&] { capture(dev(), [] {}).replay(cpu.default_queue()); }));
}

}  // namespace
}  // namespace accy::testing
