// Sorting: by network and by radix, for every width of key, against the standard library's sort.
#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using Places = std::vector<std::int64_t>;

template <class T>
constexpr auto rising = kernel<"rising(x, y, places)">([](In<T, 2> x, Out<T, 2> y, Out<std::int64_t, 2> places) {
  y = sort(x);
  places = argsort(x);
});
template <class T>
constexpr auto falling = kernel<"falling(x, y)">([](In<T, 2> x, Out<T, 2> y) { y = sort(x, descending); });

/// Any bits, and in half of the places one of a few values, so that there are ties.
template <class T>
std::vector<T> keys(std::int64_t count) {
  std::mt19937_64 engine(count);
  std::vector<T> values(count);
  for (T& value : values) {
    const std::uint64_t bits = engine();
    std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    if (engine() % 2 == 0) continue;
    if constexpr (std::is_integral_v<T>) {
      const T few[] = {0, 1, static_cast<T>(-1), std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
      value = few[bits % std::size(few)];
    } else {
      const float few[] = {0.F, -0.F, 1, -1, INFINITY, -INFINITY, NAN, -NAN};
      value = static_cast<T>(few[bits % std::size(few)]);
    }
  }
  return values;
}

template <class T>
bool comes_before(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a < b;
  } else {
    const auto [x, y] = std::pair(static_cast<double>(a), static_cast<double>(b));
    return std::isnan(y) ? !std::isnan(x) : x < y;
  }
}

template <class T>
Places order_of(const std::vector<T>& data, std::int64_t columns, bool descends = false) {
  Places places(data.size());
  for (std::int64_t first = 0; first < std::ssize(data); first += columns) {
    const T* row = &data[first];
    std::int64_t* begin = &places[first];
    std::iota(begin, begin + columns, 0);
    const auto precedes = [&](std::int64_t a, std::int64_t b) {
      return descends ? comes_before(row[b], row[a]) : comes_before(row[a], row[b]);
    };
    std::sort(begin, begin + columns,
              [&](std::int64_t a, std::int64_t b) { return a < b ? !precedes(b, a) : precedes(a, b); });
  }
  return places;
}

/// Compares bits, which tells the zeros and the NaNs apart.
template <class T>
::testing::AssertionResult is_in_order(const std::vector<T>& got, const std::vector<T>& data, const Places& places,
                                       std::int64_t columns) {
  for (std::int64_t k = 0; k < std::ssize(data); ++k) {
    using Bytes = std::array<std::byte, sizeof(T)>;
    if (std::bit_cast<Bytes>(got[k]) != std::bit_cast<Bytes>(data[k - k % columns + places[k]])) {
      return ::testing::AssertionFailure() << "element " << k << " is wrong";
    }
  }
  return ::testing::AssertionSuccess();
}

template <class T>
void check_rising(const Device& dev, std::int64_t rows, std::int64_t columns) {
  SCOPED_TRACE(::testing::Message() << rows << " x " << columns << " keys of " << sizeof(T) << " bytes");
  const std::vector<T> data = keys<T>(rows * columns);
  const auto y = empty<T>(dev, {rows, columns});
  const auto places = empty<std::int64_t>(dev, {rows, columns});
  rising<T>(tensor(dev, data, {rows, columns}), y, places);
  const Places wanted = order_of(data, columns);
  EXPECT_TRUE(places.to_vector() == wanted);
  EXPECT_TRUE(is_in_order(y.to_vector(), data, wanted, columns));
}

template <class T>
void check_falling(const Device& dev, std::int64_t rows, std::int64_t columns) {
  SCOPED_TRACE(::testing::Message() << rows << " x " << columns << " keys of " << sizeof(T) << " bytes");
  const std::vector<T> data = keys<T>(rows * columns);
  const auto y = empty<T>(dev, {rows, columns});
  falling<T>(tensor(dev, data, {rows, columns}), y);
  EXPECT_TRUE(is_in_order(y.to_vector(), data, order_of(data, columns, true), columns));
}

class Sort : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Sort);

TEST_P(Sort, IsStableInShortRows) {
  for (const auto& [rows, columns] :
       {std::pair{0, 5}, {5, 0}, {9, 1}, {700, 2}, {301, 7}, {130, 33}, {1, 64}, {19, 600}}) {
    check_rising<float>(dev(), rows, columns);
  }
}

TEST_P(Sort, IsStableInLongRows) {
  for (const auto& [rows, columns] : {std::pair{1, 4097}, {3, 6144}, {1, 70'001}})
    check_rising<float>(dev(), rows, columns);
}

TEST_P(Sort, TakesLengthsAroundItsTiles) {
  for (const int columns : {4095, 4096, 4097, 8191, 8192, 8193, 32'769, 300'000}) {
    check_falling<std::int32_t>(dev(), 1, columns);
  }
}

TEST_P(Sort, TakesEveryWidthOfKey) {
  for (const auto& [rows, columns] : {std::pair{21, 13}, {2, 5000}}) {
    check_rising<std::uint8_t>(dev(), rows, columns);
    check_rising<bf16>(dev(), rows, columns);
    check_rising<double>(dev(), rows, columns);
    check_falling<std::int16_t>(dev(), rows, columns);
    check_falling<f16>(dev(), rows, columns);
    check_falling<std::int64_t>(dev(), rows, columns);
  }
}

TEST_P(Sort, GivesAGroupSeveralTiles) {
  // A permutation by an odd factor needs no reference sort.
  constexpr std::int64_t count = 1 << 22;
  const std::int64_t length = dev().profile().emulated             ? count / 16
                              : dev().profile().compute_units > 64 ? 4 * count
                                                                   : count;
  std::vector<std::int32_t> data(length);
  for (std::int64_t k = 0; k < length; ++k) data[k] = static_cast<std::int32_t>(k * 2'654'435'761 % length * 127);
  const auto y = empty<std::int32_t>(dev(), {1, length});
  falling<std::int32_t>(tensor(dev(), data, {1, length}), y);
  for (std::int64_t k = 0; k < length; ++k) data[k] = static_cast<std::int32_t>((length - 1 - k) * 127);
  EXPECT_TRUE(y.to_vector() == data);
}

constexpr auto spread = kernel<"spread(x, y)", Math::fast>(
    [](In<float, 2> x, Out<float, 2> y) { y = sort(x * x + 1, axis<0>, descending) - x; });

TEST_P(Sort, FusesWithItsNeighboursAlongAnyAxis) {
  for (const auto& [length, lines] : {std::pair{11, 150}, {4200, 3}}) {
    const std::vector<float> data = noise(std::int64_t{length} * lines);
    std::vector<double> wanted(data.size());
    for (int line = 0; line < lines; ++line) {
      std::vector<double> squares(length);
      for (int k = 0; k < length; ++k) squares[k] = std::pow(data[k * lines + line], 2) + 1;
      std::ranges::sort(squares, std::greater());
      for (int k = 0; k < length; ++k) wanted[k * lines + line] = squares[k] - data[k * lines + line];
    }
    const auto x = tensor(dev(), data, {length, lines});
    const auto y = empty<float>(dev(), {length, lines});
    if (length < 64) {
      EXPECT_EQ(spread.explain(x, y).launch_count, 1);
    }
    EXPECT_NE(spread.explain(x, y).text.find(length < 64 ? "sorting network" : "radix pass"), std::string::npos);
    spread(x, y);
    EXPECT_TRUE(all_close(y.to_vector(), wanted, 1e-6));
    spread(x, x);
    EXPECT_TRUE(all_close(x.to_vector(), wanted, 1e-6));
  }
}

TEST_P(Sort, WorksOncePrepared) {
  const auto x = zeros<std::uint16_t>(dev(), {2, 3});
  rising<std::uint16_t>.prepare(x, empty<std::uint16_t>(dev(), {2, 3}), empty<std::int64_t>(dev(), {2, 3})).get();
  for (const auto& [rows, columns] : {std::pair{4, 0}, {1, 1}, {40, 3}, {2, 40'000}}) {
    check_rising<std::uint16_t>(dev(), rows, columns);
  }
}

constexpr auto best =
    kernel<"best(x, values, places)">([](In<float, 2> x, Out<float, 2> values, Out<std::int64_t, 2> places) {
      const auto [greatest, where] = top_k(x, values.shape(1));
      values = greatest;
      places = where;
    });

TEST_P(Sort, TopKTakesTheFirstOfEqualElements) {
  constexpr int rows = 3;
  constexpr int count = 5;
  for (const int columns : {5, 40, 5000}) {
    const std::vector<float> data = keys<float>(std::int64_t{rows} * columns);
    const auto values = empty<float>(dev(), {rows, count});
    const auto places = empty<std::int64_t>(dev(), {rows, count});
    best(tensor(dev(), data, {rows, columns}), values, places);
    const Places order = order_of(data, columns, true);
    const Places got_places = places.to_vector();
    const std::vector<float> got_values = values.to_vector();
    for (int k = 0; k < rows * count; ++k) {
      const int first = k / count * columns;
      ASSERT_EQ(got_places[k], order[first + k % count]);
      EXPECT_EQ(std::bit_cast<int>(got_values[k]), std::bit_cast<int>(data[first + got_places[k]]));
    }
  }
}

constexpr auto bounds = kernel<"bounds(line, x, low, high)">(
    [](In<float, 1> line, In<float, 1> x, Out<std::int64_t, 1> low, Out<std::int64_t, 1> high) {
      low = searchsorted(line, x);
      high = searchsorted(line, x, side_right);
    });

TEST_P(Sort, SearchSortedFindsBothEndsOfARun) {
  // A search compares values, and some devices take a subnormal for 0.
  const auto normal_keys = [](int count) {
    std::vector<float> values = keys<float>(count);
    std::ranges::replace_if(values, [](float value) { return std::fpclassify(value) == FP_SUBNORMAL; }, 0.F);
    return values;
  };
  const std::vector<float> sought = normal_keys(200);
  for (const int length : {0, 1, 64, 1001}) {
    std::vector<float> line = normal_keys(length);
    std::ranges::sort(line, comes_before<float>);
    Places wanted_low;
    Places wanted_high;
    for (const float value : sought) {
      const auto run = std::ranges::equal_range(line, value, comes_before<float>);
      wanted_low.push_back(run.begin() - line.begin());
      wanted_high.push_back(run.end() - line.begin());
    }
    const auto low = empty<std::int64_t>(dev(), {200});
    const auto high = empty<std::int64_t>(dev(), {200});
    bounds(tensor(dev(), line), tensor(dev(), sought), low, high);
    EXPECT_EQ(low.to_vector(), wanted_low);
    EXPECT_EQ(high.to_vector(), wanted_high);
  }
}

}  // namespace
}  // namespace accy::testing
