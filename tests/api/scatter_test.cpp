// `scatter_add` and `bincount`: every route to the target, every width of element, and bad indices.
#include <algorithm>

#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

template <class T>
constexpr auto add_at = kernel<"add_at(places, values, totals)">(
    [](In<int, 1> places, In<T, 1> values, InOut<T, 1> totals) { scatter_add(totals, places, values); });
constexpr auto add_rows = kernel<"add_rows(places, values, totals)">(
    [](In<int, 1> places, In<float, 2> values, InOut<float, 2> totals) { scatter_add(totals, places, 2 * values); });
constexpr auto count_all = kernel<"count_all(places, counts)">(
    [](In<int, 1> places, Out<std::int64_t, 1> counts) { counts = bincount(places, counts.shape(0)); });

/// In short runs of equal indices.
std::vector<int> places_below(int extent, std::int64_t count) {
  std::mt19937 engine(extent);
  std::vector<int> places(count);
  for (std::int64_t k = 0; k < count; ++k) {
    places[k] = k > 0 && engine() % 3 == 0 ? places[k - 1] : static_cast<int>(engine() % extent);
  }
  return places;
}

/// Integers take any bits and wrap. Floats are small whole numbers, whose sums are exact in f32 in any order. The
/// target lies inside a larger tensor, whose other elements must stay as they are.
template <class T, class Kernel>
void check_sums(const Device& dev, const Kernel& kernel, int extent, const std::vector<int>& places) {
  SCOPED_TRACE(::testing::Message() << places.size() << " values of " << sizeof(T) << " bytes into " << extent);
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
  std::mt19937_64 engine(places.size());
  const auto number = [&] { return std::is_integral_v<T> ? Wide(engine()) : Wide(engine() % 9) - 4; };
  std::vector<Wide> sums(extent + 2);
  std::ranges::generate(sums, number);
  const auto narrowed = [&] {
    std::vector<T> narrow(sums.size());
    std::ranges::transform(sums, narrow.begin(), [](Wide sum) { return static_cast<T>(sum); });
    return narrow;
  };
  const auto totals = tensor(dev, narrowed());
  std::vector<T> values;
  for (const int place : places) {
    const Wide value = number();
    values.push_back(static_cast<T>(value));
    sums[place + 1] += value;
  }
  kernel(tensor(dev, places), tensor(dev, values), slice(totals, axis<0>, 1, extent + 1));
  const auto widen = [](T value) { return static_cast<Wide>(value); };
  EXPECT_TRUE(std::ranges::equal(totals.to_vector(), narrowed(), {}, widen, widen));
}

template <class T>
void check_sums(const Device& dev, int extent, std::int64_t count) {
  check_sums<T>(dev, add_at<T>, extent, places_below(extent, count));
}

class Scatter : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Scatter);

TEST_P(Scatter, TakesAnyNumberOfValuesAndBins) {
  for (const auto& [extent, count] :
       {std::pair{5, 0}, {1, 1}, {3, 1023}, {3, 8193}, {1, 70'001}, {1000, 200'003}, {90'000, 50'000}}) {
    check_sums<float>(dev(), extent, count);
  }
}

TEST_P(Scatter, TakesEveryWidthOfElement) {
  for (const auto& [extent, count] : {std::pair{301, 500}, {7, 40'001}}) {
    check_sums<std::int8_t>(dev(), extent, count);
    check_sums<f16>(dev(), extent, count);
    check_sums<std::uint32_t>(dev(), extent, count);
    check_sums<std::int64_t>(dev(), extent, count);
    check_sums<double>(dev(), extent, count);
  }
}

TEST_P(Scatter, CountsSpreadAndEqualIndices) {
  for (const int extent : {1, 256, 100'000}) {
    for (const std::vector<int>& places : {places_below(extent, 300'001), std::vector(300'001, extent - 1)}) {
      std::vector<std::int64_t> wanted(extent);
      for (const int place : places) ++wanted[place];
      const auto counts = empty<std::int64_t>(dev(), {extent});
      count_all(tensor(dev(), places), counts);
      EXPECT_TRUE(counts.to_vector() == wanted) << extent;
      if (extent == 256) {
        EXPECT_NE(count_all.explain(tensor(dev(), places), counts).text.find("private bins"), std::string::npos);
      }
    }
  }
}

TEST_P(Scatter, AddsRowsOfValues) {
  for (const auto& [extent, count, width] : {std::tuple{4, 9, 3}, {5, 2000, 37}, {3000, 1500, 64}}) {
    const std::vector<int> places = places_below(extent, count);
    const std::vector<float> values = noise(std::int64_t{count} * width);
    std::vector<double> wanted(std::int64_t{extent} * width);
    for (int k = 0; k < count * width; ++k) wanted[places[k / width] * width + k % width] += 2 * values[k];
    const auto totals = zeros<float>(dev(), {extent, width});
    add_rows(tensor(dev(), places), tensor(dev(), values, {count, width}), totals);
    EXPECT_TRUE(all_close(totals.to_vector(), wanted, 1e-4));
  }
}

TEST_P(Scatter, AddsRowsThatOverlap) {
  static constexpr int hop = 160;
  constexpr int frames = 8192;
  constexpr int length = 400;
  constexpr auto overlap_add = kernel<"overlap_add(pieces, signal)">([](In<float, 2> pieces, InOut<float, 1> signal) {
    scatter_add(signal, tabulate(pieces.shape(), [](Index i, Index j) { return i * hop + j; }), pieces);
  });
  const std::vector<float> pieces = noise(std::int64_t{frames} * length);
  std::vector<float> wanted((frames - 1) * hop + length);
  for (int k = 0; k < frames * length; ++k) wanted[k / length * hop + k % length] += pieces[k];
  const auto signal = zeros<float>(dev(), {wanted.size()});
  overlap_add(tensor(dev(), pieces, {frames, length}), signal);
  // Each element belongs to one core, which takes its values in order. Two cores at one element would change that.
  const double tolerance = dev().backend() == Backend::cpu ? 0 : 1e-5;
  EXPECT_TRUE(all_close(signal.to_vector(), std::vector<double>(wanted.begin(), wanted.end()), tolerance));
}

TEST_P(Scatter, KeepsSubnormalsWhereTheDeviceDoes) {
  if (!dev().profile().supports(Feature::subnormals) || dev().profile().emulated) GTEST_SKIP() << "it flushes them";
  const auto totals = zeros<float>(dev(), {2000});
  add_at<float>(tensor(dev(), std::vector(64, 1)), tensor(dev(), std::vector(64, 0x1p-140F)), totals);
  EXPECT_EQ(totals.to_vector()[1], 0x1p-134F);
}

TEST_P(Scatter, IsReproducibleOnRequest) {
  const auto steady = add_at<float>.with({.reproducible = true});
  for (const auto& [extent, count] : {std::pair{9, 0}, {9, 1}, {9, 30}, {50, 60'000}}) {
    check_sums<float>(dev(), steady, extent, places_below(extent, count));
  }
  const auto places = tensor(dev(), places_below(50, 60'000));
  const auto values = tensor(dev(), noise(60'000));
  const auto run = [&] {
    const auto totals = zeros<float>(dev(), {50});
    steady(places, values, totals);
    return totals.to_vector();
  };
  const std::vector<float> first = run();
  for (int k = 0; k < 5; ++k) EXPECT_EQ(run(), first);
  EXPECT_EQ(steady.explain(places, values, zeros<float>(dev(), {50})).text.find("direct atomic"), std::string::npos);
  EXPECT_EQ(steady.explain(places, values, zeros<float>(dev(), {50})).text.find("bins atomic"), std::string::npos);
}

TEST_P(Scatter, WorksOncePrepared) {
  add_at<std::int16_t>.prepare(zeros<int>(dev(), {2}), zeros<std::int16_t>(dev(), {2}), zeros<std::int16_t>(dev(), {3})).get();
  for (const auto& [extent, count] : {std::pair{1, 1}, {4, 0}, {77, 50'000}})
    check_sums<std::int16_t>(dev(), extent, count);
}

TEST_P(Scatter, FaultsOnABadIndexAndLeavesTheDeviceUsable) {
  for (const auto& [count, bad] : {std::pair{10, -1}, {70'001, 8}, {70'001, 1 << 30}}) {
    std::vector<int> places = places_below(8, count);
    places.back() = bad;
    for (const bool reproducible : {false, true}) {
      const auto totals = zeros<float>(dev(), {8});
      EXPECT_TRUE(throws(ErrorCode::out_of_range, {}, [&] {
        add_at<float>.with({.reproducible = reproducible})(tensor(dev(), places), tensor(dev(), noise(count)), totals);
        dev().synchronize();
      }));
    }
  }
  check_sums<float>(dev(), 8, 10);
}

}  // namespace
}  // namespace accy::testing
