// The trace JIT as an application sees it: specialization, guards, `prepare` and `tune`.
#include <sys/wait.h>

#include <atomic>
#include <chrono>
#include <numeric>
#include <random>
#include <thread>

#include <accy/accy.hpp>

#include "support/devices.hpp"
#include "support/processes.hpp"

namespace accy::testing {
namespace {

/// A new program each time, so that nothing is known of it from another test or an earlier run.
auto new_bucket() {
  static std::atomic<int> salt = static_cast<int>(std::random_device{}() >> 8U);
  return trace("bucket(keys, width, out)", [salt = ++salt](In<int, 2> keys, Scalar<int> width, Out<int, 2> out) {
    out = where(keys == -salt, 0, keys / width + keys % width);
  });
}
using Bucket = decltype(new_bucket());

class Speculation : public DeviceTest {
 protected:
  static constexpr int most_rows = 8192;

  struct Workload {
    explicit Workload(int columns = 8) : host(std::size_t{most_rows} * columns) {
      std::iota(host.begin(), host.end(), -1000);
      keys = tensor(dev(), host, {most_rows, columns});
      out = empty<int>(dev(), keys.shape());
    }

    template <class K>
    void run(const K& kernel, int width, int rows = most_rows) const {
      kernel(slice(keys, axis<0>, 0, rows), width, slice(out, axis<0>, 0, rows));
    }

    template <class K>
    [[nodiscard]] bool is_right(const K& kernel, int width, int rows = most_rows) const {
      run(kernel, width, rows);
      const std::vector<int> got = slice(out, axis<0>, 0, rows).to_vector();
      return std::equal(got.begin(), got.end(), host.begin(),
                        [&](int a, int key) { return a == key / width + key % width; });
    }

    [[nodiscard]] std::string guards(const Bucket& kernel, int width, int rows = most_rows) const {
      const std::string text = kernel.explain(slice(keys, axis<0>, 0, rows), width, slice(out, axis<0>, 0, rows)).text;
      return text.substr(text.find("guards: "));
    }

    std::vector<int> host;
    Tensor<int, 2> keys;
    Tensor<int, 2> out;
  };

  /// Repeats `step` until `done`, or for a time that a working JIT never needs.
  template <class Step, class Done>
  static bool eventually(const Step& step, const Done& done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    for (int count = 0; std::chrono::steady_clock::now() < deadline;) {
      for (int k = 0; k < 32; ++k) step(count++);
      dev().synchronize();
      if (done()) return true;
    }
    return false;
  }

  static std::uint64_t built(const KernelStats& stats) { return stats.compiles + stats.disk_hits; }
};
ACCY_ON_EVERY_DEVICE(Speculation);

TEST_P(Speculation, AStableScalarIsCompiledInAndGuarded) {
  const Bucket bucket = new_bucket();
  const Workload work;
  ASSERT_TRUE(
      eventually([&](int) { work.run(bucket, 7); }, [&] { return bucket.stats(dev()).specialized_launches > 0; }));
  for (const int width : {7, 7, -13, 7, 1}) EXPECT_TRUE(work.is_right(bucket, width));
  if (dev().backend() != Backend::cpu) return;

  // Only on a CPU is a constant divisor sure to be faster, and so to be kept.
  ASSERT_TRUE(
      eventually([&](int) { work.run(bucket, 7); }, [&] { return work.guards(bucket, 7) != "guards: none\n"; }));
  EXPECT_NE(work.guards(bucket, 7).find("width == 7"), std::string::npos);
  EXPECT_EQ(work.guards(bucket, 5), "guards: none\n");
  const KernelStats before = bucket.stats(dev());
  EXPECT_TRUE(work.is_right(bucket, 5));
  EXPECT_EQ(bucket.stats(dev()).guard_misses, before.guard_misses + 1);
  EXPECT_EQ(bucket.stats(dev()).specialized_launches, before.specialized_launches);
}

TEST_P(Speculation, OneExtentIsFixedWhileAnotherGrows) {
  const Bucket bucket = new_bucket();
  const Workload work;
  const auto rows = [](int count) { return 4200 + count * 7 % 3900; };
  ASSERT_TRUE(eventually([&](int count) { work.run(bucket, 7, rows(count)); },
                         [&] { return bucket.stats(dev()).specialized_launches > 0; }));
  for (int count = 0; count < 4; ++count) EXPECT_TRUE(work.is_right(bucket, 7, 5001 + count));
  if (dev().backend() != Backend::cpu) return;

  ASSERT_TRUE(eventually([&](int count) { work.run(bucket, 7, rows(count)); },
                         [&] { return work.guards(bucket, 7, 5000) != "guards: none\n"; }));
  EXPECT_EQ(work.guards(bucket, 7, 5000), "guards: keys.shape(1) == 8, out.shape(1) == 8, width == 7\n");
}

TEST_P(Speculation, OptionsTurnItOff) {
  const Bucket bucket = new_bucket();
  const Bucket control = new_bucket();
  const Workload work;
  const auto step = [&](int) {
    work.run(bucket.with({.specialize = false}), 7);
    work.run(bucket.with({.reproducible = true}), 7);
    work.run(control, 7);
  };
  ASSERT_TRUE(eventually(step, [&] { return control.stats(dev()).specialized_launches > 0; }));
  wait_for_jit();
  EXPECT_EQ(bucket.stats(dev()).specialized_launches, 0);
  EXPECT_LE(built(bucket.stats(dev())), 2);
}

TEST_P(Speculation, AScalarThatKeepsChangingCausesNoStorm) {
  const Bucket bucket = new_bucket();
  const Workload work;
  const auto start = std::chrono::steady_clock::now();
  ASSERT_TRUE(eventually([&](int count) { work.run(bucket, 2 + count / 50); },
                         [&] { return std::chrono::steady_clock::now() - start > std::chrono::seconds(1); }));
  wait_for_jit();
  // The generic variant, four values, the extents alone, and what 5% of a second buys in schedules.
  EXPECT_LE(built(bucket.stats(dev())), 16);
  EXPECT_TRUE(work.is_right(bucket, 3));
}

TEST_P(Speculation, ThreadsStayRightWhileVariantsComeAndGo) {
  const Bucket bucket = new_bucket();
  std::atomic<int> wrong = 0;
  std::atomic<std::uint64_t> launches = 0;
  std::atomic<bool> stop = false;
  std::vector<std::thread> threads(4);
  for (int k = 0; k < std::ssize(threads); ++k) {
    threads[k] = std::thread([&, k] {
      const Workload work(2 + k % 2);
      for (int count = 0; !stop; ++count, ++launches) {
        const int rows = most_rows - count / 64 % 12;
        if (count % 16 == 0) {
          wrong += work.is_right(bucket, count % 160 == 0 ? 3 : 7, rows) ? 0 : 1;
        } else {
          work.run(bucket, 7, rows);
        }
      }
    });
  }
  EXPECT_TRUE(eventually([](int) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); },
                         [&] { return bucket.stats(dev()).specialized_launches > 100; }));
  stop = true;
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(bucket.stats(dev()).launches, launches);
}

TEST_P(Speculation, AfterPrepareNoLaunchWaitsForACompiler) {
  const auto centre = [] {
    return trace("centre(x, y)",
                 [shift = static_cast<int>(std::random_device{}() >> 16U)](In<int, 2> x, Out<int, 2> y) {
                   y = x - min(x + shift, axis<1>, keepdims) + shift;
                 });
  }();
  auto x = tensor(dev(), std::vector{5, 7, 9, 1, 4, 2}, {2, 3});
  auto y = zeros<int>(dev(), {2, 3});
  centre.prepare(x, y).get();
  EXPECT_EQ(built(centre.stats(dev())), 2);
  EXPECT_EQ(y.to_vector(), std::vector<int>(6, 0));
  centre(x, y);
  EXPECT_EQ(y.to_vector(), (std::vector{0, 2, 4, 0, 3, 1}));
  EXPECT_EQ(built(centre.stats(dev())), 2);

  // Whatever is compiled from here on is compiled by another thread, which the CPU time of this one shows.
  const auto own_seconds = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
  };
  const auto cold = trace("cold", [shift = static_cast<int>(std::random_device{}() >> 16U)](In<int, 2> v) {
    return min(v + shift, axis<1>);
  });
  double start = own_seconds();
  cold(x);
  const double compile_seconds = own_seconds() - start;
  start = own_seconds();
  centre(transpose(x), transpose(x));
  EXPECT_LT(own_seconds() - start, compile_seconds / 2);
  EXPECT_EQ(x.to_vector(), (std::vector{4, 3, 7, 0, 0, 0}));

  centre(slice(x, axis<0>, 0, 1), y);
  EXPECT_EQ(y.to_vector(), (std::vector{1, 0, 4, 1, 0, 4}));
  wait_for_jit();
  EXPECT_EQ(built(centre.stats(dev())), 4);
  centre(slice(x, axis<0>, 0, 1), flip(y, axis<1>));
  EXPECT_EQ(y.to_vector(), (std::vector{4, 0, 1, 4, 0, 1}));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"centre"}, [&] { centre.prepare(x, transpose(y)).get(); }));
}

TEST_P(Speculation, TuneLeavesItsArgumentsAlone) {
  const auto grow =
      trace("grow(x)", [step = static_cast<int>(std::random_device{}() >> 16U) + 1](InOut<int, 1> x) { x = x + step; });
  auto x = zeros<int>(dev(), {300'000});
  grow.tune(x);
  EXPECT_EQ(eval(max(x)).item(), 0);
  const KernelStats tuned = grow.stats(dev());
  EXPECT_GT(built(tuned), 2);
  EXPECT_EQ(tuned.launches, 0);
  grow(x);
  EXPECT_GT(eval(min(x)).item(), 0);
  EXPECT_EQ(built(grow.stats(dev())), built(tuned));
}

TEST_P(Speculation, TuneLeavesADictatedScheduleAlone) {
  const auto totals = trace("totals(x)", [](In<int, 1> x) { return cumulative_sum(x, axis<0>); });
  totals.with({.scan_schedule = "128x4"}).tune(zeros<int>(dev(), {300'000}));
  EXPECT_EQ(built(totals.stats(dev())), 0);
}

/// The status of a child that is forked during a build, and exits during another.
int status_of_busy_child() {
  const Bucket bucket = new_bucket();
  auto keys = full<int>(device("cpu"), {4, 4}, 9);
  (void)bucket.prepare(keys, 2, keys);
  const pid_t child = fork();
  if (child == 0) {
    const Bucket own = new_bucket();
    own.prepare(keys, 2, keys).get();
    own(keys, 2, keys);
    (void)new_bucket().prepare(keys, 2, keys);
    std::exit(keys.to_vector()[0] == 5 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// No earlier test may have loaded Mesa, whose exit hook does not survive a fork.
TEST(BackgroundWork, SurvivesAForkAndAnExitInTheMiddle) { EXPECT_IN_NEW_PROCESS(status_of_busy_child() == 0); }

}  // namespace
}  // namespace accy::testing
