// Rows of a small fixed length, which move as whole vectors of several rows.
#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

class ShortRows : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(ShortRows);

template <class T, int Width>
constexpr auto weigh =
    kernel<"weigh(x, weights, totals)">([](InOut<T, dims<dyn, Width>> x, In<T, dims<Width>> weights, Out<T, 1> totals) {
      auto total = sum(x * weights, axis<1>, keepdims);
      auto peak = max(x + total, axis<1>, keepdims);
      totals = squeeze(total, axis<1>);
      x = x + peak;
    });

/// The rows start `skipped` rows into their memory.
template <class T, int Width>
void check(const Device& dev, int rows, int skipped) {
  std::vector<T> values((rows + skipped) * Width);
  std::vector<T> weights(Width);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = static_cast<T>(k * 7 % 11);
  for (int k = 0; k < Width; ++k) weights[k] = static_cast<T>(k % 3);
  const auto whole = tensor(dev, values, {rows + skipped, Width});
  const auto totals = empty<T>(dev, {rows});
  weigh<T, Width>(slice(whole, axis<0>, skipped, rows + skipped), tensor(dev, weights), totals);

  std::vector<T> expected(rows);
  for (int row = 0; row < rows; ++row) {
    const auto own = std::span(values).subspan((row + skipped) * Width, Width);
    for (int k = 0; k < Width; ++k) expected[row] += own[k] * weights[k];
    const T peak = std::ranges::max(own) + expected[row];
    for (T& value : own) value += peak;
  }
  EXPECT_TRUE(all_equal(totals.to_vector(), expected)) << rows << " rows of " << Width;
  EXPECT_TRUE(all_equal(whole.to_vector(), values)) << rows << " rows of " << Width;
}

TEST_P(ShortRows, MatchALoopAtAnyCountAndAlignment) {
  for (const int rows : {2048, 2051}) {
    for (const int skipped : {0, 1}) {
      check<float, 3>(dev(), rows, skipped);
      check<float, 6>(dev(), rows, skipped);
      check<std::uint8_t, 3>(dev(), rows, skipped);
    }
  }
}

}  // namespace
}  // namespace accy::testing
