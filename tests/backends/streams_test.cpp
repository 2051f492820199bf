// Memory, ordering, markers and the profile of every device.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <thread>

#include "backends/errors.hpp"
#include "backends/kernels.hpp"
#include "backends/support.hpp"

namespace accy::test {
namespace {

using Cells = std::vector<std::uint32_t>;
using Clock = std::chrono::steady_clock;

/// Zeroed cells on the device, and the kernel that advances them.
class Counter {
 public:
  Counter(jit::Driver& driver, std::unique_ptr<jit::Code> code, jit::Stream& stream, std::size_t count)
      : count_(count),
        groups_(static_cast<std::int64_t>(count) / threads_for(driver.compiler().profile())),
        code_(std::move(code)),
        buffer_(driver, 4 * count) {
    const Cells zeros(count);
    stream.upload(buffer_.address(), std::as_bytes(std::span(zeros)));
  }

  void advance(jit::Stream& stream, int times) const {
    const std::uint64_t words[] = {buffer_.address()};
    for (int k = 0; k < times; ++k) stream.launch(*code_, groups_, words);
  }

  [[nodiscard]] bool has_advanced(jit::Stream& stream, int times) const {
    Cells cells(count_);
    stream.download(std::as_writable_bytes(std::span(cells)), buffer_.address());
    std::uint32_t factor = 0;
    for (int k = 0; k < times; ++k) factor = 3 * factor + 1;
    std::uint32_t expected = 0;
    return std::ranges::all_of(cells, [&](std::uint32_t cell) { return cell == (expected += factor); });
  }

 private:
  std::size_t count_;
  std::int64_t groups_;
  std::unique_ptr<jit::Code> code_;
  DeviceBuffer buffer_;
};

class Streams : public BackendTest {
 protected:
  Counter counter(std::size_t count) { return {driver(), load(advance(threads_for(profile()))), stream(), count}; }
};
ACCY_ON_EVERY_BACKEND(Streams);

TEST_P(Streams, BelongToAProbedDevice) {
  const DeviceProfile& device = profile();
  std::cout << detail::text(device.identity, ", ", device.driver, ": ", device.compute_units, " units, subgroups of ",
                            device.subgroup_size, ", ", device.limits.shared_bytes, " shared bytes, ",
                            std::llround(device.bytes_per_second / 1e9), " GB/s, features");
  for (int feature = 0; feature < 64; ++feature) {
    if (device.supports(static_cast<Feature>(feature))) std::cout << detail::text(' ', feature);
  }
  std::cout << '\n';
  EXPECT_FALSE(device.identity.empty() || device.driver.empty() || device.architecture.empty());
  EXPECT_TRUE(device.supports(driver().compiler().format()));
  EXPECT_TRUE(std::has_single_bit(static_cast<unsigned>(device.subgroup_size)));
  EXPECT_GT(device.limits.allocation_bytes, 1 << 27);
  EXPECT_GE(device.limits.memory_bytes, device.limits.allocation_bytes);
  EXPECT_GT(device.bytes_per_second, 1e6);
  EXPECT_LT(device.bytes_per_second, 1e14);
}

TEST_P(Streams, CopyAnyBytesAtAnyOffset) {
  for (const std::size_t size : {0, 1, 7, 4096, 300'001, 20'000'003}) {
    std::vector<std::uint8_t> bytes(size + 8);
    for (std::size_t k = 0; k < bytes.size(); ++k) bytes[k] = k % 251;
    const std::vector expected = bytes;
    const DeviceBuffer first(driver(), size + 16);
    const DeviceBuffer second(driver(), size + 16);
    EXPECT_EQ(first.address() % 256, 0);
    stream().upload(first.address() + 3, std::as_bytes(std::span(bytes).first(size)));
    std::fill_n(bytes.begin(), size, 0xff);
    stream().copy(second.address() + 5, first.address() + 3, size);
    stream().download(std::as_writable_bytes(std::span(bytes).first(size)), second.address() + 5);
    stream().synchronize();
    EXPECT_TRUE(bytes == expected) << size;
  }
}

TEST_P(Streams, KeepManyAllocationsApart) {
  std::vector<std::unique_ptr<DeviceBuffer>> buffers(600);
  for (const std::size_t step : {1, 3}) {
    for (std::size_t k = 0; k < buffers.size(); k += step) {
      const Cells cells(1 + k * step * 7 % 900, k);
      buffers[k] = std::make_unique<DeviceBuffer>(driver(), 4 * cells.size());
      stream().upload(buffers[k]->address(), std::as_bytes(std::span(cells)));
    }
    stream().synchronize();
  }
  for (std::size_t k = 0; k < buffers.size(); ++k) {
    Cells cells(1 + k * (k % 3 == 0 ? 3 : 1) * 7 % 900);
    stream().download(std::as_writable_bytes(std::span(cells)), buffers[k]->address());
    ASSERT_EQ(cells, Cells(cells.size(), k));
  }
}

TEST_P(Streams, SurviveRunningOutOfMemory) {
  EXPECT_FALSE(driver().allocate(std::size_t{1} << 50U));
  const Counter cells = counter(64);
  cells.advance(stream(), 1);
  EXPECT_TRUE(cells.has_advanced(stream(), 1));
}

TEST_P(Streams, RunLaunchesInOrder) {
  const Counter cells = counter(256);
  constexpr int launches = 2000;
  std::chrono::nanoseconds giving{};
  std::chrono::nanoseconds finishing{};
  for (int round = 1; round <= 3; ++round) {
    const auto began = Clock::now();
    cells.advance(stream(), launches);
    giving = Clock::now() - began;
    stream().synchronize();
    finishing = Clock::now() - began;
    EXPECT_TRUE(cells.has_advanced(stream(), round * launches));
  }
  std::cout << detail::text("a launch takes ", giving.count() / launches, " ns to give and ",
                            finishing.count() / launches, " ns to finish\n");
}

TEST_P(Streams, WaitForEachOthersMarkers) {
  const Counter cells = counter(1 << 16);
  const auto other = driver().new_stream();
  for (int round = 0; round < 10; ++round) {
    cells.advance(stream(), 3);
    other->wait(*stream().mark(false));
    cells.advance(*other, 2);
    stream().wait(*other->mark(false));
  }
  EXPECT_TRUE(cells.has_advanced(stream(), 50));
}

TEST_P(Streams, LeaveMarkersThatOutliveThem) {
  const Counter cells = counter(1 << 16);
  stream().synchronize();
  auto other = driver().new_stream();
  EXPECT_NO_THROW(other->mark(false)->wait());
  cells.advance(*other, 5);
  const auto marker = other->mark(false);
  other.reset();
  const auto deadline = Clock::now() + std::chrono::seconds(20);
  while (!marker->reached() && Clock::now() < deadline) std::this_thread::yield();
  ASSERT_TRUE(marker->reached());
  EXPECT_TRUE(cells.has_advanced(stream(), 5));
}

TEST_P(Streams, StartWorkWithoutAFurtherCall) {
  const Counter cells = counter(1 << 16);
  stream().synchronize();
  cells.advance(stream(), 20);
  // Watching from another stream races with the launches on purpose.
  const auto watcher = driver().new_stream();
  const auto deadline = Clock::now() + std::chrono::seconds(20);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  while (!cells.has_advanced(*watcher, 20) && Clock::now() < deadline) std::this_thread::yield();
  EXPECT_TRUE(cells.has_advanced(*watcher, 20));
  stream().synchronize();
}

TEST_P(Streams, TimeTheirWork) {
  const Counter cells = counter(1 << 20);
  stream().synchronize();
  const auto began = Clock::now();
  const auto start = stream().mark(true);
  cells.advance(stream(), 4);
  const auto middle = stream().mark(true);
  cells.advance(stream(), 4);
  const auto end = stream().mark(true);
  end->wait();
  const std::chrono::duration<double, std::nano> wall = Clock::now() - began;
  EXPECT_TRUE(start->reached() && middle->reached());
  // No device moves 32 MiB in a microsecond.
  EXPECT_GT(middle->nanoseconds_since(*start), 1000);
  EXPECT_GT(end->nanoseconds_since(*start), middle->nanoseconds_since(*start) + 1000);
  EXPECT_LT(end->nanoseconds_since(*start), wall.count());
}

TEST_P(Streams, ServeSeveralThreads) {
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int k = 0; k < 3; ++k) {
    threads.emplace_back([&] {
      const auto own = driver().new_stream();
      const Counter cells(driver(), load(advance(threads_for(profile()))), *own, 128);
      const Counter other = counter(128);
      for (int round = 1; round <= 20; ++round) {
        cells.advance(*own, 5);
        other.advance(stream(), 5);
        EXPECT_TRUE(cells.has_advanced(*own, 5 * round));
        EXPECT_TRUE(other.has_advanced(stream(), 5 * round));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(Streams, OfAGpuAreUnavailableAfterAFork) {
  if (!profile().supports(Feature::workgroups)) GTEST_SKIP() << "not a GPU";
  const Counter cells = counter(64);
  auto spare = driver().new_stream();
  cells.advance(stream(), 30);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool refused = fails_with(ErrorCode::device_unavailable, "fork", [&] { cells.advance(stream(), 1); }) &&
                         fails_with(ErrorCode::device_unavailable, "fork", [&] { return driver().allocate(1); });
    spare.reset();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(cells.has_advanced(stream(), 30));
}

}  // namespace
}  // namespace accy::test
