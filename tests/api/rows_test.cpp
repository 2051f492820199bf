// Row pipelines: several reductions in one kernel, at every length of row, under every schedule.
#include <algorithm>
#include <limits>
#include <numeric>
#include <span>

#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

template <Math Tier>
constexpr auto row_softmax = kernel<"row_softmax(x)", Tier>([](In<float, 2> x) { return softmax(x, axis<-1>); });
template <Math Tier>
constexpr auto row_norm = kernel<"row_norm(x)", Tier>([](In<float, 2> x) { return layer_norm(x, 1e-5F); });
constexpr auto row_logsumexp =
    kernel<"row_logsumexp(x)", Math::fast>([](In<float, 2> x) { return logsumexp(x, axis<1>); });

std::vector<double> by_rows(const std::vector<float>& data, std::size_t columns, void (*change)(std::span<double>)) {
  std::vector<double> values(data.begin(), data.end());
  for (std::size_t first = 0; first < values.size(); first += columns) change({&values[first], columns});
  return values;
}

void softmax_of(std::span<double> row) {
  const double peak = std::ranges::max(row);
  double total = 0;
  for (double& value : row) total += value = std::exp(value - peak);
  for (double& value : row) value /= total;
}

void norm_of(std::span<double> row) {
  const auto count = static_cast<double>(row.size());
  double mean = 0;
  for (const double value : row) mean += value / count;
  double variance = 0;
  for (const double value : row) variance += (value - mean) * (value - mean) / count;
  for (double& value : row) value = (value - mean) / std::sqrt(variance + 1e-5);
}

class Rows : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Rows);

TEST_P(Rows, TakeAnyLength) {
  for (const auto& [rows, columns] :
       {std::pair{300, 1}, {1000, 3}, {65, 64}, {37, 1001}, {3, 40'000}, {1, 1'000'003}}) {
    SCOPED_TRACE(columns);
    const std::vector<float> data = noise(rows * columns, -8, 8);
    const auto x = tensor(dev(), data, {rows, columns});
    EXPECT_TRUE(all_close(row_softmax<Math::exact>(x).to_vector(), by_rows(data, columns, softmax_of), 3e-6, 0));
    EXPECT_TRUE(all_close(row_softmax<Math::fast>(x).to_vector(), by_rows(data, columns, softmax_of), 3e-5, 0));
    EXPECT_TRUE(all_close(row_norm<Math::fast>(x).to_vector(), by_rows(data, columns, norm_of), 2e-5));
  }
}

// A CPU writes so large an output around its caches, and rows that are no whole cache lines go through a buffer.
TEST_P(Rows, OfALargeOutputMayStartAnywhere) {
  static constexpr auto centre =
      kernel<"centre(x, y, doubled, peaks)">([](In<int, 2> x, Out<int, 2> y, Out<short, 2> doubled, Out<int, 1> peaks) {
        auto peak = max(x, axis<1>, keepdims);
        y = x - peak;
        doubled = cast<short>(x * 2);
        peaks = squeeze(peak, axis<1>);
      });
  constexpr int columns = 101;
  constexpr int rows = 21'001;
  std::vector<int> values(rows * columns);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = static_cast<int>(k % 1009);
  const auto x = tensor(dev(), values, {rows, columns});
  const auto whole = full<int>(dev(), {rows + 2, columns}, 7);
  const auto y = slice(whole, axis<0>, 1, rows + 1);
  const auto doubled = empty<short>(dev(), x.shape());
  const auto peaks = empty<int>(dev(), {rows});
  centre(x, y, doubled, peaks);

  std::vector<int> expected((rows + 2) * columns, 7);
  std::vector<short> expected_doubled(values.size());
  std::vector<int> expected_peaks(rows);
  for (int row = 0; row < rows; ++row) {
    expected_peaks[row] = std::ranges::max(std::span(values).subspan(row * columns, columns));
    for (int k = row * columns; k < (row + 1) * columns; ++k) {
      expected[columns + k] = values[k] - expected_peaks[row];
      expected_doubled[k] = static_cast<short>(values[k] * 2);
    }
  }
  EXPECT_TRUE(all_equal(whole.to_vector(), expected));
  EXPECT_TRUE(all_equal(doubled.to_vector(), expected_doubled));
  EXPECT_TRUE(all_equal(peaks.to_vector(), expected_peaks));
  if (dev().backend() == Backend::cpu) {
    EXPECT_NE(centre.explain(x, y, doubled, peaks).text.find("buffered"), std::string::npos);
  }
}

TEST_P(Rows, MayAlternateInMemory) {
  for (const int inner : {2, 3, 4}) {
    SCOPED_TRACE(inner);
    constexpr int outer = 7;
    constexpr int columns = 1'003;
    std::vector<int> values(outer * columns * inner);
    std::vector<std::int64_t> sums(outer * inner);
    for (int k = 0; k < std::ssize(values); ++k) {
      values[k] = k * k % 1009;
      sums[k / (columns * inner) * inner + k % inner] += values[k];
    }
    const auto x = tensor(dev(), values, {outer, columns, inner});
    EXPECT_TRUE(all_equal(eval(sum(cast<std::int64_t>(x), axis<1>)).to_vector(), sums));
  }
}

TEST_P(Rows, OfAMapMayShareTheCacheLinesOfAnOperand) {
  for (const auto& [rows, inner] : {std::pair{2, 49}, {67, 6}, {130, 3}}) {
    SCOPED_TRACE(rows);
    constexpr int middle = 1'501;
    std::vector<int> values(middle * rows * inner);
    std::iota(values.begin(), values.end(), 0);
    std::vector<int> expected;
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < middle * inner; ++k) expected.push_back(1 + (k / inner * rows + row) * inner + k % inner);
    }
    const auto swapped = permute<1, 0, 2>(tensor(dev(), values, {middle, rows, inner}));
    EXPECT_TRUE(all_equal(eval(swapped + 1).to_vector(), expected));
  }
}

TEST_P(Rows, RunAlongColumnsToo) {
  constexpr auto running = kernel<"running(x)">([](In<float, 2> x) { return cumulative_sum(x, axis<1>); });
  const auto sums_of = [](std::span<double> row) { std::partial_sum(row.begin(), row.end(), row.begin()); };
  // On the CPU these are a tile that is partly full, several tiles, the largest tile, and rows too long for one.
  for (const auto& [rows, columns] : {std::pair{130, 700}, {5001, 33}, {67, 9001}, {35, 40'003}}) {
    SCOPED_TRACE(columns);
    const std::vector<float> data = noise(rows * columns, -8, 8);
    const auto stored_by_columns = transpose(transpose(tensor(dev(), data, {rows, columns})).copy());
    EXPECT_TRUE(all_close(row_softmax<Math::exact>(stored_by_columns).to_vector(), by_rows(data, columns, softmax_of),
                          3e-6, 0));
    EXPECT_TRUE(all_close(running(stored_by_columns).to_vector(), by_rows(data, columns, sums_of), 1e-5, 100));
  }
}

// A CPU reads so long a row at several places in turn.
TEST_P(Rows, OfGreatLengthCountEachElementOnceAndFindTheFirstPeak) {
  constexpr auto survey =
      kernel<"survey(x)">([](In<int, 2> x) { return std::tuple{sum(x, axis<1>), argmax(x, axis<1>)}; });
  for (const int columns : {32'768, 32'768 + 33, 100'003}) {
    constexpr int rows = 64;
    std::vector<int> values(rows * columns, 1);
    std::vector<std::int64_t> peaks(rows);
    for (int row = 0; row < rows; ++row) {
      peaks[row] = columns / 4 - 1 - row * 97;
      values[row * columns + peaks[row]] = values[row * columns + columns / 2 + 600] = 2;
    }
    const auto [totals, places] = survey(tensor(dev(), values, {rows, columns}));
    EXPECT_EQ(totals.to_vector(), std::vector<int>(rows, columns + 2));
    EXPECT_EQ(places.to_vector(), peaks);
  }
}

TEST_P(Rows, KeepMasksThatCoverWholePieces) {
  constexpr int columns = 400'000;
  std::vector<float> data = noise(2 * columns, -300, -290);
  std::fill_n(data.begin(), 300'000, -infinity);
  EXPECT_TRUE(all_close(row_softmax<Math::fast>(tensor(dev(), data, {2, columns})).to_vector(),
                        by_rows(data, columns, softmax_of), 3e-5, 0));

  std::fill_n(data.begin(), columns, -infinity);
  data.back() = infinity;
  EXPECT_EQ(row_logsumexp(tensor(dev(), data, {2, columns})).to_vector(), (std::vector{-infinity, infinity}));
}

TEST_P(Rows, DoNotCancelAroundALargeMean) {
  constexpr int columns = 500'000;
  std::vector<float> data = noise(columns, 10'000, 10'001);
  for (int k = 0; k < columns; ++k) data[k] += 4.0F * static_cast<float>(k) / columns;
  const auto x = tensor(dev(), data, {1, columns});
  // The mean itself is only known to a unit in its last place, which is 1e-3.
  EXPECT_TRUE(all_close(row_norm<Math::exact>(x).to_vector(), by_rows(data, columns, norm_of), 2e-3));
  EXPECT_NEAR(eval(var(row_norm<Math::fast>(x))).item(), 1, 2e-5);
}

TEST_P(Rows, FuseAnyNumberOfReductionsAndOutputs) {
  constexpr auto busy =
      kernel<"busy(x, y, peaks)">([](In<std::int32_t, 2> x, Out<std::int32_t, 2> y, Out<std::int32_t, 1> peaks) {
        auto value = x + 0;
        for (int round = 0; round < 6; ++round)
          value = value * 3 - max(value, axis<1>, keepdims) + sum(value, axis<1>, keepdims);
        y = value;
        peaks = max(value, axis<1>);
      });
  const auto x = full<std::int32_t>(dev(), {200, 5}, 1);
  auto y = empty<std::int32_t>(dev(), x.shape());
  auto peaks = empty<std::int32_t>(dev(), {200});
  busy(x, y, peaks);
  EXPECT_EQ(y.to_vector(), std::vector<std::int32_t>(1000, 117'649));
  EXPECT_EQ(peaks.to_vector(), std::vector<std::int32_t>(200, 117'649));
  EXPECT_EQ(busy.explain(x, y, peaks).launch_count, 1);
  EXPECT_EQ(busy.explain(x, y, peaks).temporary_bytes, 0);
}

TEST_P(Rows, ObeyTheRowSchedule) {
  const bool is_gpu = dev().profile().supports(Feature::workgroups);
  const auto scheduled = row_softmax<Math::exact>.with({.row_schedule = "8x100 = 64, 5X5000=100, 32, 96"});
  for (const auto& [rows, columns, threads] :
       {std::tuple{8, 100, "threads=64 "}, {5, 5000, "threads=100 "}, {9, 100, "threads=96 "}}) {
    const std::vector<float> data = noise(rows * columns);
    const auto x = tensor(dev(), data, {rows, columns});
    EXPECT_TRUE(all_close(scheduled(x).to_vector(), by_rows(data, columns, softmax_of), 3e-6, 0));
    EXPECT_NE(scheduled.explain(x).text.find(is_gpu ? threads : "threads=1 "), std::string::npos);
  }
  const auto too_wide = [&] { row_softmax<Math::exact>.with({.row_schedule = "65536"})(zeros<float>(dev(), {2, 2})); };
  EXPECT_EQ(bool(throws(ErrorCode::capability_mismatch, {"row_softmax", "65536"}, too_wide)), is_gpu);
  EXPECT_TRUE(throws(ErrorCode::invalid_artifact, {"4x1024=0"},
                     [] { (void)row_softmax<Math::exact>.with({.row_schedule = "4x1024=0"}); }));
}

TEST_P(Rows, EachUnrolledStepFindsItsOwnLineOfASlice) {
  constexpr int lines = 700;
  std::vector<int> values(2 * lines * 12);
  std::vector<int> totals(2);
  for (int k = 0; k < std::ssize(values); ++k) {
    values[k] = k * k % 1009;
    if (k % 12 < 8) totals[k / (lines * 12)] += values[k];
  }
  const auto part = slice(tensor(dev(), values, {2, lines, 12}), axis<2>, 0, 8);
  EXPECT_EQ(eval(sum(part, axis<1, 2>)).to_vector(), totals);
}

}  // namespace
}  // namespace accy::testing
