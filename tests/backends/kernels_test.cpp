// Every kind of instruction, run on every device.
#include "backends/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>

#include <accy/ir/fold.hpp>

#include "backends/errors.hpp"
#include "backends/support.hpp"

namespace accy::test {
namespace {

using detail::dtype_of;
using detail::size_of;
using Bytes = std::vector<std::uint8_t>;

/// No pattern of them is a NaN, whose bits a device need not keep.
Bytes random_elements(DType type, std::size_t count) {
  std::mt19937 random(count);
  Bytes bytes(count * size_of(type));
  const unsigned mask = type == DType::boolean ? 1 : detail::is_float(type) ? 0xbf : 0xff;
  for (std::uint8_t& byte : bytes) byte = random() & mask;
  return bytes;
}

class Kernels : public BackendTest {
 protected:
  static int threads() { return threads_for(profile()); }

  template <class T>
  void check_atomics(kir::Space space) {
    SCOPED_TRACE(detail::text(dtype_of<T>, space == kir::Space::shared ? " shared" : " global"));
    const int groups = space == kir::Space::shared ? 1 : 40;
    std::mt19937_64 random(1);
    std::vector<T> values(groups * threads());
    for (T& value : values) value = static_cast<T>((random() | 0x101U) & ~0x2020ULL);
    std::vector<T> cells{5, std::numeric_limits<T>::max(), std::numeric_limits<T>::min(), T(~T{0}), 0, 9, 4, 0};
    std::vector<T> expected = cells;
    std::vector<T> old(2 * values.size());
    run(apply_atomics(dtype_of<T>, space, threads()), groups, std::as_const(values), cells, old);

    for (int k = 0; k < 6; ++k) {
      for (const T value : values) {
        expected[k] = detail::from_bits<T>(detail::ir::fold_integer(
            atomic_ops[k], dtype_of<T>, dtype_of<T>, detail::to_bits(expected[k]), detail::to_bits(value)));
      }
      EXPECT_EQ(cells[k], expected[k]) << info(atomic_ops[k]).name;
    }
    // The exchanges hand each value on once, and exactly one swap wins.
    std::vector<T> handed{cells[6]};
    for (std::size_t k = 0; k < values.size(); ++k) {
      handed.push_back(old[2 * k]);
      EXPECT_EQ(old[2 * k + 1], values[k] == cells[7] ? 0 : cells[7]);
    }
    EXPECT_EQ(std::ranges::count(values, cells[7]), 1);
    values.push_back(4);
    std::ranges::sort(values);
    std::ranges::sort(handed);
    EXPECT_EQ(handed, values);
  }

  template <class T>
  void check_float_atomics() {
    std::vector<T> total{1};
    run(add_halves(dtype_of<T>, threads()), 100, total);
    EXPECT_EQ(total[0], 1 + 50 * threads());
  }

  template <class T>
  void check_two_roundings() {
    const T step = std::sqrt(std::numeric_limits<T>::epsilon()) / 2;
    const T tiny = std::ldexp(T{1}, std::ilogb(step));
    const std::vector<T> in{1 + tiny, 1 - tiny, -1};
    ASSERT_NE(std::fma(in[0], in[1], in[2]), 0);
    std::vector<T> out{7};
    run(multiply_then_add(dtype_of<T>), 1, in, out);
    EXPECT_EQ(out[0], 0);
  }
};
ACCY_ON_EVERY_BACKEND(Kernels);

TEST_P(Kernels, FollowNestedLoopsAndBranches) {
  std::vector<std::int32_t> steps(3 * threads() + (threads() == 1 ? 30 : 0));
  run(collatz(threads()), static_cast<std::int64_t>(steps.size()) / threads(), steps);
  for (std::size_t k = 0; k < steps.size(); ++k) {
    int expected = 0;
    for (std::size_t n = k + 1; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) expected += 2;
    EXPECT_EQ(steps[k], expected) << k;
  }
}

TEST_P(Kernels, MoveEveryTypeAtEveryWidth) {
  constexpr int count = 2048;
  for (int number = 0; number < detail::dtype_count; ++number) {
    const auto type = static_cast<DType>(number);
    const int size = size_of(type);
    const Bytes in = random_elements(type, count);
    for (int lanes = 1; lanes * size <= 16; lanes *= 2) {
      Bytes out(4 * in.size());
      run(reverse_runs(type, lanes, threads(), count), count / lanes / threads(), in, out);
      for (int k = 0; k < 4 * count; ++k) {
        ASSERT_EQ(std::memcmp(&out[k * size], &in[((k % count) ^ (lanes - 1)) * size], size), 0)
            << detail::name_of(type) << " x " << lanes << ", way " << k / count << ", element " << k % count;
      }
    }
  }
}

TEST_P(Kernels, TakeScalarsFromTheLowBitsAndIndexBackwards) {
  for (int number = 0; number < detail::dtype_count; ++number) {
    const auto type = static_cast<DType>(number);
    const DeviceBuffer buffer(driver(), 32);
    Bytes bytes(32, 0xee);
    Bytes expected = bytes;
    const std::uint64_t words[] = {buffer.address() + 16, 0x3132333435363701};
    std::memcpy(&expected[16 - size_of(type)], &words[1], size_of(type));
    const auto code = load(store_before(type));
    stream().upload(buffer.address(), std::as_bytes(std::span(bytes)));
    stream().launch(*code, 1, words);
    stream().download(std::as_writable_bytes(std::span(bytes)), buffer.address());
    EXPECT_EQ(bytes, expected) << detail::name_of(type);
  }
}

TEST_P(Kernels, UseAllOfSharedMemory) {
  const int count = static_cast<int>(std::min<std::int64_t>(profile().limits.shared_bytes, 1 << 20) - 16) / 4;
  std::vector<std::uint32_t> sums(threads());
  std::vector<std::uint32_t> expected(threads(), 7);
  for (int k = 0; k < count; ++k) expected[k % threads()] += k;
  run(sum_shared(threads(), count), 1, sums);
  EXPECT_EQ(sums, expected);
}

TEST_P(Kernels, AreRefusedBeyondTheLimitsOfAGroup) {
  if (!profile().supports(Feature::workgroups)) GTEST_SKIP() << "no workgroups";
  const DeviceLimits& limits = profile().limits;
  EXPECT_TRUE(fails_with(ErrorCode::limit_exceeded, "bytes of shared memory",
                         [&] { return load(sum_shared(64, static_cast<int>(limits.shared_bytes) / 4)); }));
  EXPECT_TRUE(fails_with(ErrorCode::limit_exceeded, "threads is too large",
                         [&] { return load(advance(2 * static_cast<int>(limits.threads_per_group))); }));
}

TEST_P(Kernels, ShuffleWithinSubgroups) {
  if (!profile().supports(Feature::subgroup_shuffle)) GTEST_SKIP() << "no shuffles";
  const int width = profile().subgroup_size;
  const int rows = std::countr_zero(static_cast<unsigned>(width));
  for (const int threads : {width, 3 * width, static_cast<int>(profile().limits.threads_per_group)}) {
    for (const DType type : {DType::boolean, DType::i8, DType::bf16, DType::f32, DType::f64}) {
      const int size = size_of(type);
      const Bytes in = random_elements(type, threads);
      Bytes out(rows * in.size());
      run(exchange_lanes(type, threads, width), 1, in, out);
      for (int k = 0; k < rows * threads; ++k) {
        ASSERT_EQ(std::memcmp(&out[k * size], &in[((k % threads) ^ (1 << (k / threads))) * size], size), 0)
            << detail::name_of(type) << ", " << threads << " threads, element " << k;
      }
    }
  }
}

TEST_P(Kernels, RunGroupsOfAnySize) {
  if (!profile().supports(Feature::workgroups)) GTEST_SKIP() << "no workgroups";
  for (const int threads : {1, 3, 100}) {
    std::vector<std::uint32_t> cells(5 * threads + 1);
    std::vector<std::uint32_t> expected = cells;
    std::iota(expected.begin(), expected.end() - 1, 1);
    run(advance(threads), 5, cells);
    EXPECT_EQ(cells, expected) << threads;
  }
}

TEST_P(Kernels, ApplyAtomics) {
  for (const kir::Space space : {kir::Space::global, kir::Space::shared}) {
    check_atomics<std::int32_t>(space);
    check_atomics<std::uint32_t>(space);
    if (!profile().supports(Feature::atomic_i64)) continue;
    check_atomics<std::int64_t>(space);
    check_atomics<std::uint64_t>(space);
  }
  if (profile().supports(Feature::atomic_add_f32)) check_float_atomics<float>();
  if (profile().supports(Feature::atomic_add_f64)) check_float_atomics<double>();
}

TEST_P(Kernels, PassDataToTheLastGroup) {
  constexpr std::int32_t groups = 5000;
  std::vector<std::int32_t> parts(groups);
  std::vector<std::int32_t> ticket(1);
  std::vector<std::int32_t> total(1);
  run(last_group_sums(threads()), groups, parts, ticket, total, groups);
  EXPECT_EQ(ticket[0], groups);
  EXPECT_EQ(total[0], groups * (groups + 1) / 2);
}

TEST_P(Kernels, TakeManyArgumentWords) {
  constexpr std::size_t launches = 100;
  for (const std::uint32_t count : {15, 16, 17, 31, 32, 33, 600, 4095}) {
    const auto code = load(weigh_words(count));
    const DeviceBuffer buffer(driver(), launches * 8);
    std::vector<std::uint64_t> expected(launches);
    std::vector<std::uint64_t> words(count, buffer.address());
    std::mt19937_64 random(count);
    for (std::size_t launch = 0; launch < launches; ++launch) {
      words[1] = launch;
      for (std::uint32_t word = 2; word < count; ++word) {
        if (word < 62 || word + 60 >= count) expected[launch] += (words[word] = random()) * word;
      }
      stream().launch(*code, 1, words);
    }
    std::vector<std::uint64_t> sums(launches);
    stream().download(std::as_writable_bytes(std::span(sums)), buffer.address());
    EXPECT_EQ(sums, expected) << count;
  }
}

TEST_P(Kernels, RunEachOfManyGroupsOnce) {
  for (const int groups : {65535, 65536, 200'003}) {
    std::vector<std::uint32_t> cells(groups + 70'000);
    std::vector<std::uint32_t> expected = cells;
    std::iota(expected.begin(), expected.begin() + groups, 1);
    run(advance(1), groups, cells);
    EXPECT_TRUE(cells == expected) << groups;
  }
}

TEST_P(Kernels, LoopAsOftenAsTheProfileAllows) {
  const kir::Kernel kernel = build("count", 1, [](Builder& b) {
    const kir::Local state = b.local(b.integer({DType::u32}, 1));
    b.for_(i32(b, 0), b.argument(DType::i32, 1), 1, [&](Value) { state.set(state.get() * 3); });
    b.store(output(b, DType::u32, 0), i32(b, 0), state.get());
  });
  const std::int64_t limit = profile().limits.loop_iterations;
  const auto trips = static_cast<std::int32_t>(limit > 0 ? limit : 300'000);
  EXPECT_GT(trips, 60'000);
  std::uint32_t expected = 1;
  for (int k = 0; k < trips; ++k) expected *= 3;
  std::vector<std::uint32_t> state(1);
  run(kernel, 1, state, trips);
  EXPECT_EQ(state[0], expected) << trips;
}

TEST_P(Kernels, RoundAProductBeforeAddingToIt) {
  check_two_roundings<float>();
  check_two_roundings<double>();
}

TEST_P(Kernels, KeepSubnormalsWhereTheProfileSaysSo) {
  if (!profile().supports(Feature::subnormals)) GTEST_SKIP() << "subnormals may be flushed";
  const std::vector<float> in{0x1p-140F, 0.5F, 0x1p-145F};
  std::vector<float> out(1);
  run(multiply_then_add(DType::f32), 1, in, out);
  EXPECT_EQ(out[0], 0x1p-141F + 0x1p-145F);
}

}  // namespace
}  // namespace accy::test
