// `exit` and `fork` at the worst moments, and what is left of accy after `main`.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <future>
#include <iostream>
#include <thread>

#include <accy/accy.hpp>
#include <accy/interop/capture.hpp>

#include "support/cache.hpp"
#include "support/devices.hpp"
#include "support/processes.hpp"

namespace accy::testing {
namespace {

using namespace std::chrono_literals;

/// Each is a new program, which has to be compiled.
auto new_shift() {
  static std::atomic<int> made = 0;
  const int amount = ++made;
  return std::pair(trace("shift(x)", [amount](In<int, 1> x) { return x + amount; }), amount);
}

bool compiles_and_runs(const Device& dev) {
  const auto [shift, amount] = new_shift();
  return shift(tensor(dev, {1, 2, 3})).to_vector() == std::vector{1 + amount, 2 + amount, 3 + amount};
}

/// Gives the background much to compile, and the future of the last of it.
std::future<void> prepare_many(const Device& dev, int count) {
  const auto x = tensor(dev, {1, 2, 3});
  std::future<void> last;
  for (int k = 0; k < count; ++k) last = new_shift().first.prepare(x);
  return last;
}

bool is_ready(const std::future<void>& future) { return future.wait_for(0s) == std::future_status::ready; }

/// A GPU may refuse work once the process is exiting. Any other failure ends the process with one.
void while_exiting(const Device& dev, const std::function<bool()>& work) {
  try {
    if (!work()) _exit(2);
  } catch (const Error& error) {
    if (dev.backend() == Backend::cpu || error.code() != ErrorCode::device_unavailable) throw;
  }
}

class Process : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    alarm(300);
  }
  void TearDown() override {
    wait_for_jit();
    alarm(0);
  }

 private:
  const ScopedVariable no_cache_{"ACCY_CACHE_DIR", "off"};
  /// Memory that a destructor has freed is then of no use to whoever still reads it.
  const ScopedVariable spoil_freed_memory_{"MALLOC_PERTURB_", "165"};
};
ACCY_ON_EVERY_DEVICE(Process);

TEST_P(Process, MayEndBeforeATensor) {
  static Tensor<float, 1> survivor;
  EXPECT_IN_NEW_PROCESS((survivor = full<float>(dev(), {1000}, 1)).size() == 1000);
}

/// Its static object is older than any device or compiler, and so is destroyed after all that they leave for exit.
bool leave_work_for_after_main() {
  static struct Late {
    ~Late() {
      for (const Tensor<int, 1>& own : kept) {
        const Device dev = own.device();
        while_exiting(dev, [&] { return own.to_vector() == std::vector{4, 5}; });
        while_exiting(dev, [&] { return compiles_and_runs(dev); });
        while_exiting(dev, [&] { return prepare_many(dev, 1).get(), true; });
      }
      pending.get();
    }

    std::vector<Tensor<int, 1>> kept;
    std::future<void> pending;
  } late;
  for (const Device& dev : devices()) late.kept.push_back(tensor(dev, {4, 5}));
  const bool are_right = std::ranges::all_of(devices(), compiles_and_runs);
  late.pending = prepare_many(device("cpu"), 200);
  return are_right && !is_ready(late.pending);
}

/// A new process runs a test from its start, and the fixture of `Process` would open the device.
TEST(AfterMain, StaticObjectsStillHaveTheCpu) {
  const ScopedVariable no_cache("ACCY_CACHE_DIR", "off");
  const ScopedVariable spoil_freed_memory("MALLOC_PERTURB_", "165");
  EXPECT_IN_NEW_PROCESS(leave_work_for_after_main());
}

TEST_P(Process, MayEndBeforeItsFirstLaunchHasRun) {
  EXPECT_IN_NEW_PROCESS(new_shift().first(tensor(dev(), {1, 2, 3})).size() == 3);
}

TEST(AfterMain, TheStandardStreamsAreFlushed) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave_words_in_the_buffer = [] {
    std::ios::sync_with_stdio(false);
    std::clog << "last words";
    std::exit(0);
  };
  EXPECT_EXIT(leave_words_in_the_buffer(), ::testing::ExitedWithCode(0), "last words");
}

TEST_P(Process, MayExitDuringItsFirstCompile) {
  for (const auto delay : {1ms, 8ms, 60ms}) {
    const auto is_compiling = [&] {
      const std::future<void> last = prepare_many(dev(), 200);
      std::this_thread::sleep_for(delay);
      return !is_ready(last);
    };
    EXPECT_IN_NEW_PROCESS(is_compiling()) << delay.count() << " ms";
  }
}

TEST_P(Process, MayExitFromAnotherThreadDuringACompile) {
  const auto exit_elsewhere = [] {
    prepare_many(dev(), 1).get();
    const std::future<void> last = prepare_many(dev(), 200);
    std::thread([&] { std::exit(is_ready(last) ? 1 : 0); }).join();
    return false;
  };
  EXPECT_IN_NEW_PROCESS(exit_elsewhere());
}

TEST_P(Process, MayExitWhileOtherThreadsCompile) {
  const auto start_threads = [] {
    static std::atomic<int> rounds = 0;
    for (int k = 0; k < 3; ++k) {
      std::thread([own = dev()] {
        for (;; ++rounds) while_exiting(own, [&] { return compiles_and_runs(own); });
      }).detach();
    }
    while (rounds < 4) std::this_thread::sleep_for(1ms);
    return true;
  };
  EXPECT_IN_NEW_PROCESS(start_threads());
}

TEST_P(Process, LeavesSignalsToTheApplicationsThreads) {
  const auto x = full<int>(dev(), {1}, 7);
  const auto shift = new_shift().first;
  shift.prepare(x).get();
  shift(x);
  dev().synchronize();
  int threads = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const std::string status = contents_of(task.path() / "status");
    if (!status.starts_with("Name:\taccy-")) continue;
    ++threads;
    const std::uint64_t blocked = std::stoull(status.substr(status.find("SigBlk:") + 7), nullptr, 16);
    EXPECT_NE(blocked & (1U << (SIGTERM - 1U)), 0U) << status.substr(0, status.find('\n'));
  }
  EXPECT_GT(threads, 0);
}

TEST_P(Process, KeepsOnlyTheCpuAfterFork) {
  auto inherited = full<int>(dev(), {1}, 7);
  std::optional recording = capture(dev(), [&] { new_shift().first(inherited); });
  const bool on_cpu = dev().backend() == Backend::cpu;
  in_processes(1, [&](int /*child*/) {
    alarm(60);
    if (on_cpu) {
      EXPECT_EQ(inherited.item(), 7);
    } else {
      EXPECT_TRUE(throws(ErrorCode::device_unavailable, {"fork"}, [&] { (void)inherited.item(); }));
      EXPECT_TRUE(throws(ErrorCode::device_unavailable, {"fork"}, [&] { recording->replay(); }));
      EXPECT_TRUE(throws(ErrorCode::device_unavailable, {"fork"}, [] { (void)dev(); }));
    }
    inherited = {};
    recording.reset();
    EXPECT_EQ(devices().size(), 1U);
    EXPECT_EQ(full<std::int16_t>(device("cpu"), {1 << 22}, 3).to_vector().back(), 3);
  });
  EXPECT_EQ(inherited.item(), 7);
}

TEST_P(Process, ForksWhileThreadsNeverStopCompiling) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) EXPECT_TRUE(compiles_and_runs(dev()));
    });
  }
  for (int round = 0; round < 2; ++round) {
    std::future<void> inherited = prepare_many(dev(), 2);
    in_processes(1, [&](int /*child*/) {
      alarm(60);
      inherited.get();
      EXPECT_TRUE(compiles_and_runs(device("cpu")));
      prepare_many(device("cpu"), 1).get();
    });
  }
}

TEST(Fork, MayComeWhileAnotherThreadOpensTheCpu) {
  const auto fork_meanwhile = [] {
    const auto first_use = [] { EXPECT_EQ(eval(tensor(device("cpu"), {20}) + 1).item(), 21); };
    const std::jthread opener(first_use);
    for (const auto delay : {2ms, 2ms, 10ms}) {
      std::this_thread::sleep_for(delay);
      in_processes(1, [&](int /*child*/) {
        alarm(60);
        first_use();
      });
    }
    return !::testing::Test::HasFailure();
  };
  EXPECT_IN_NEW_PROCESS(fork_meanwhile());
}

TEST(Fork, BeforeTheFirstUseLeavesTheChildEveryDevice) {
  const auto count_in_child_first = [] {
    const pid_t child = fork();
    if (child == 0) _exit(static_cast<int>(devices().size()));
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == std::ssize(devices());
  };
  EXPECT_IN_NEW_PROCESS(count_in_child_first());
}

}  // namespace
}  // namespace accy::testing
