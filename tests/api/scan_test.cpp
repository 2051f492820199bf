// Scans, and reductions with a user's operator, as an application sees them.
#include <limits>
#include <numeric>

#include <accy/accy.hpp>

#include "support/affine_maps.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using detail::ir::ScanKind;
using std::uint32_t;

constexpr auto inclusive_maps = kernel<"inclusive_maps(a, b, out)">(compose_inclusive);
constexpr auto exclusive_maps = kernel<"exclusive_maps(a, b, out)">(compose_exclusive);
constexpr auto total_maps = kernel<"total_maps(a, b, out)">(compose_total);
template <class T>
constexpr auto running_sum = kernel<"running_sum(x)">([](In<T, 1> x) { return cumulative_sum(x, axis<0>); });

template <class Kernel>
::testing::AssertionResult composes(const Device& dev, const Kernel& kernel, ScanKind kind, const AffineMaps& maps) {
  auto out = zeros<uint32_t>(dev, {maps.rows, kind == ScanKind::total ? 1 : maps.columns});
  kernel(tensor(dev, maps.a, {maps.rows, maps.columns}), tensor(dev, maps.b, {maps.rows, maps.columns}), out);
  return all_equal(out.to_vector(), maps.composed(kind)) << " for " << maps.rows << " x " << maps.columns;
}

template <class T>
std::vector<double> partial_sums(const std::vector<T>& values) {
  std::vector<double> sums(values.begin(), values.end());
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  return sums;
}

class Scans : public DeviceTest {
 protected:
  static bool has_groups() { return dev().profile().supports(Feature::workgroups); }
};
ACCY_ON_EVERY_DEVICE(Scans);

TEST_P(Scans, KeepTheOrderOfOperandsAtAnyLength) {
  for (const auto& [rows, columns] :
       {std::pair{3, 0}, {0, 3}, {300, 1}, {1000, 7}, {37, 1001}, {3, 40'000}, {1, 500'003}}) {
    const AffineMaps maps(rows, columns);
    EXPECT_TRUE(composes(dev(), inclusive_maps, ScanKind::inclusive, maps));
    EXPECT_TRUE(composes(dev(), exclusive_maps, ScanKind::exclusive, maps));
    EXPECT_TRUE(composes(dev(), total_maps, ScanKind::total, maps));
  }
}

TEST_P(Scans, RunAlongAnyAxis) {
  const std::int64_t shape[] = {37, 130, 12};
  std::vector<int> data(37 * 130 * 12);
  std::iota(data.begin(), data.end(), -20'000);
  const auto along = [&](int axis, std::size_t stride) {
    std::vector<int> sums = data;
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += k / stride % shape[axis] > 0 ? sums[k - stride] : 0;
    return sums;
  };
  const auto x = tensor(dev(), data, {37, 130, 12});
  EXPECT_TRUE(all_equal(eval(cumulative_sum(x, axis<0>)).to_vector(), along(0, std::size_t{130} * 12)));
  EXPECT_TRUE(all_equal(eval(cumulative_sum(x, axis<1>)).to_vector(), along(1, 12)));
  EXPECT_TRUE(all_equal(eval(cumulative_sum(x, axis<-1>)).to_vector(), along(2, 1)));
}

TEST_P(Scans, FuseWithProducersAndConsumers) {
  constexpr auto later_share = kernel<"later_share(x)">(
      [](In<int, 1> x) { return flip(cumulative_sum(flip(x, axis<0>) * 2, axis<0>, exclusive), axis<0>) - x; });
  constexpr auto fused = kernel<"fused(x)">([](In<int, 1> x) { return cumulative_sum(x * 2, axis<0>) - x; });
  std::vector<int> data(200'001);
  for (std::size_t k = 0; k < data.size(); ++k) data[k] = static_cast<int>(k * k % 101);
  std::vector<int> forwards = data;
  std::vector<int> backwards = data;
  const int total = std::reduce(data.begin(), data.end());
  for (int k = 0, sum = 0; k < std::ssize(data); ++k) {
    sum += data[k];
    forwards[k] = 2 * sum - data[k];
    backwards[k] = 2 * (total - sum) - data[k];
  }
  const auto x = tensor(dev(), data);
  EXPECT_TRUE(all_equal(fused(x).to_vector(), forwards));
  EXPECT_TRUE(all_equal(later_share(x).to_vector(), backwards));
  const std::string account = fused.explain(slice(x, axis<0>, 0, 100)).text;
  EXPECT_EQ(account.find("launch 2"), std::string::npos) << account;
}

TEST_P(Scans, RunInPlace) {
  const AffineMaps maps(1, 400'001);
  auto b = tensor(dev(), maps.b, {1, maps.columns});
  inclusive_maps(tensor(dev(), maps.a, {1, maps.columns}), b, b);
  EXPECT_TRUE(all_equal(b.to_vector(), maps.composed(ScanKind::inclusive)));
}

TEST_P(Scans, TakeEveryWidthOfElement) {
  constexpr int length = 300'007;
  const auto check = [&]<class T>(T step, const auto& at) {
    std::vector<T> wanted(length);
    for (int k = 0; k < length; ++k) wanted[k] = static_cast<T>(at(k + 1));
    EXPECT_TRUE(all_equal(running_sum<T>(full<T>(dev(), {length}, step)).to_vector(), wanted));
  };
  check(std::int8_t{-3}, [](int count) { return -3 * count; });
  check(std::uint16_t{7}, [](int count) { return 7 * count; });
  check(std::int64_t{-12'345'678'901}, [](int count) { return -12'345'678'901 * count; });
  check(1 + 0x1p-30, [](int count) { return (1 + 0x1p-30) * count; });
  check(bf16(1.F), [](int count) { return static_cast<float>(count); });

  // A flag and a byte: the sum since the last flag.
  constexpr auto since_flag = kernel<"since_flag(x)">([](In<std::uint8_t, 1> x) {
    return std::get<1>(
        scan(std::tuple{x == 0, x}, axis<0>, std::tuple{false, 0},
             [](auto f1, auto x1, auto f2, auto x2) { return std::tuple{f1 | f2, where(f2, x2, x1 + x2)}; }));
  });
  std::vector<std::uint8_t> bytes(length);
  for (int k = 0; k < length; ++k) bytes[k] = k % 70'001 == 5 ? 0 : 1 + k % 5;
  const auto got = since_flag(tensor(dev(), bytes)).to_vector();
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin(), [](int sum, int x) { return x == 0 ? 0 : sum + x; });
  EXPECT_TRUE(all_equal(got, bytes));
}

// Equal terms round the same way again and again, so a plain chain of partial sums drifts.
TEST_P(Scans, SumFloatsWithPairwiseError) {
  const std::vector<float> tenths(1 << 22, 0.1F);
  const auto x = tensor(dev(), tenths);
  const std::vector<double> wanted = partial_sums(tenths);
  for (const Options& options : {Options{}, Options{.reproducible = true}, Options{.scan_schedule = "64x4"}}) {
    EXPECT_TRUE(all_close(running_sum<float>.with(options)(x).to_vector(), wanted, 1e-6, 0));
  }
  const auto by_columns = eval(cumulative_sum(reshape(x, {-1, 16}), axis<0>)).to_vector();
  EXPECT_NEAR(by_columns.back(), wanted.back() / 16, wanted.back() / 16 * 1e-6);
  const float total = eval(reduce(x, axis<0>, 0.F, [](auto a, auto b) { return a + b; })).item();
  EXPECT_NEAR(total, wanted.back(), wanted.back() * 1e-6);
}

TEST_P(Scans, CarryInfinitiesAndNaNsForwardOnly) {
  std::vector<float> data(300'000, 1);
  data[100'001] = std::numeric_limits<float>::infinity();
  data[200'002] = -data[100'001];
  EXPECT_TRUE(all_close(running_sum<float>(tensor(dev(), data)).to_vector(), partial_sums(data), 0));
}

TEST_P(Scans, RepeatToTheBitWhenReproducible) {
  const auto x = tensor(dev(), noise(1'000'003));
  const auto reproducible = running_sum<float>.with(Options{.reproducible = true});
  EXPECT_NE(running_sum<float>.explain(x).text.find("scan"), std::string::npos);
  EXPECT_EQ(reproducible.explain(x).text.find("look-back"), std::string::npos);
  const std::vector<float> first = reproducible(x).to_vector();
  for (int run = 0; run < 3; ++run) EXPECT_TRUE(all_equal(reproducible(x).to_vector(), first));
}

TEST_P(Scans, ObeyAndResolveTheirSchedule) {
  const auto scheduled = inclusive_maps.with(Options{.scan_schedule = "32x2, 70001=128X8, 70001=64x4, 100x7"});
  for (const auto& [columns, choice] : {std::pair{70'001, "scan 128x8:"}, {70'000, "scan 100x7:"}}) {
    EXPECT_TRUE(composes(dev(), scheduled, ScanKind::inclusive, {1, columns}));
    auto x = zeros<uint32_t>(dev(), {1, columns});
    const std::string account = scheduled.explain(x, x, x).text;
    EXPECT_EQ(account.find(choice) != std::string::npos, has_groups()) << account;
  }
  const auto huge = inclusive_maps.with(Options{.scan_schedule = "64x9223372036854775807"});
  EXPECT_TRUE(composes(dev(), huge, ScanKind::inclusive, {2, 5000}));
}

TEST_P(Scans, RefuseASchedulePastTheLimitsOfAGroup) {
  const auto x = full<int>(dev(), {10}, 1);
  const auto run = [&] { return running_sum<int>.with(Options{.scan_schedule = "4096x4"})(x).to_vector().back(); };
  if (has_groups()) {
    EXPECT_TRUE(throws(ErrorCode::capability_mismatch, {"running_sum", "4096x4", "threads"}, run));
  } else {
    EXPECT_EQ(run(), 10);
  }
}

TEST_P(Scans, RunAnyLayoutOncePrepared) {
  const auto prepared = trace("prepared(a, b, out)", compose_exclusive);
  auto x = zeros<uint32_t>(dev(), {2, 3});
  prepared.prepare(x, x, zeros<uint32_t>(dev(), {2, 3})).get();
  for (const auto& [rows, columns] : {std::pair{1, 1}, {50, 9}, {2, 100'001}}) {
    EXPECT_TRUE(composes(dev(), prepared, ScanKind::exclusive, {rows, columns}));
  }
}

TEST_P(Scans, StayRightOnceTuned) {
  const auto tuned = trace("tuned(x)", [](In<std::int16_t, 1> x) { return cumulative_sum<int>(x, axis<0>); });
  const std::vector<std::int16_t> data(150'001, 3);
  const auto x = tensor(dev(), data);
  tuned.tune(x);
  EXPECT_TRUE(all_close(tuned(x).to_vector(), partial_sums(data), 0));
}

}  // namespace
}  // namespace accy::testing
