// Sums over all pairs of points, and stencils large enough to have many groups.
#include <algorithm>

#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using std::int64_t;

class Neighbours : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Neighbours);

TEST_P(Neighbours, AllPairsOfAnyCount) {
  const auto spread = trace(
      "spread",
      [](In<float, 1> x) { return tabulate(x.shape(), [&](Index i) { return sum((x - x(i)) * (x - x(i))); }); },
      Math::fast);
  for (const int count : {257, 1024, 1283}) {
    const std::vector<float> x = noise(count);
    std::vector<double> wanted(count);
    for (int i = 0; i < count; ++i) {
      for (const double other : x) wanted[i] += (other - x[i]) * (other - x[i]);
    }
    EXPECT_TRUE(all_close(spread(tensor(dev(), x)).to_vector(), wanted, 1e-6)) << count;
  }
}

TEST_P(Neighbours, ALongSumInsideALoopKeepsItsAccuracy) {
  const auto repeated = trace("repeated", [](In<float, 1> x, Scalar<int> times) {
    return fold(0, times, 0.F, [&](Index k, auto total) { return total + sum(x * cast<float>(k + 1)); });
  });
  const int count = 40'000;
  EXPECT_TRUE(all_close(repeated(full<float>(dev(), {count}, 0.1F), 2).to_vector(), {3.0 * count * 0.1F}, 1e-6));
}

TEST_P(Neighbours, AStencilInThreeDimensionsAddsInPlace) {
  const auto diffuse = trace("diffuse", [](In<float, 3> x, InOut<float, 3> y) {
    y += tabulate(x.shape(), [&](Index i, Index j, Index k) {
      return x(i - 1, j, k) + clamped(x)(i, j + 2, k) + wrapped(x)(i, j - 1, k - 3) + x(i, j, k + 1);
    });
  });
  const auto check = [&](int depth, int rows, int columns) {
    const std::vector<float> x = noise(int64_t{depth} * rows * columns);
    const auto at = [&](int i, int j, int k) { return i < 0 || k == columns ? 0.0 : x[(i * rows + j) * columns + k]; };
    std::vector<double> wanted;
    for (int point = 0; point < std::ssize(x); ++point) {
      const int i = point / columns / rows;
      const int j = point / columns % rows;
      const int k = point % columns;
      wanted.push_back(1 + at(i - 1, j, k) + at(i, std::min(j + 2, rows - 1), k) +
                       at(i, (j + rows - 1) % rows, (k + 2 * columns - 3) % columns) + at(i, j, k + 1));
    }
    auto y = full<float>(dev(), {depth, rows, columns}, 1.F);
    diffuse(tensor(dev(), x, {depth, rows, columns}), y);
    EXPECT_TRUE(all_close(y.to_vector(), wanted, 1e-6)) << columns;
  };
  check(5, 77, 301);
  // The channels of an image.
  check(9, 301, 3);
  check(1, 40'001, 2);
}

TEST_P(Neighbours, ResultsThatOutgrowTheCachesLandInTheirOwnPlaces) {
  const auto slopes = trace("slopes", [](In<int, 2> x, Out<int, 2> down, Out<short, 2> across) {
    const auto along = [&](Index i, Index j) {
      return clamped(x)(i, j - 2) * 3 + clamped(x)(i, j + 1) * 5 + x(i, j) * 7;
    };
    down = tabulate(x.shape(), [&](Index i, Index j) { return along(i - 1, j) - along(i, j) + along(i + 1, j) * 2; });
    across = cast<short>(tabulate(x.shape(), along));
  });
  struct Image {
    int rows;
    int columns;
    int margin;
  };
  // Short rows with no gaps, rows with gaps, rows longer than the CPU's buffer, and a single row.
  for (const auto& [rows, columns, margin] :
       {Image{21'001, 101, 0}, {2'103, 1'003, 3}, {107, 20'011, 1}, {1, 2'200'003, 0}}) {
    SCOPED_TRACE(columns);
    std::vector<int> x(int64_t{rows} * columns);
    for (std::size_t k = 0; k < x.size(); ++k) x[k] = static_cast<int>(k % 1009);
    const int pitch = columns + 2 * margin;
    std::vector<int> wanted_down(int64_t{rows} * pitch, -1);
    std::vector<short> wanted_across(x.size());
    const auto along = [&, rows = rows, columns = columns](int i, int j) {
      const int* const row = &x[std::clamp(i, 0, rows - 1) * columns];
      return row[std::max(j - 2, 0)] * 3 + row[std::min(j + 1, columns - 1)] * 5 +
             (i >= 0 && i < rows ? row[j] * 7 : 0);
    };
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) {
        wanted_down[i * pitch + margin + j] = along(i - 1, j) - along(i, j) + along(i + 1, j) * 2;
        wanted_across[i * columns + j] = static_cast<short>(along(i, j));
      }
    }
    const auto image = tensor(dev(), x, {rows, columns});
    const auto whole = full<int>(dev(), {rows, pitch}, -1);
    const auto down = slice(whole, axis<1>, margin, margin + columns);
    const auto across = empty<short>(dev(), image.shape());
    slopes(image, down, across);
    EXPECT_TRUE(all_equal(whole.to_vector(), wanted_down));
    EXPECT_TRUE(all_equal(across.to_vector(), wanted_across));
    if (dev().backend() == Backend::cpu) {
      const std::string plan = slopes.explain(image, down, across).text;
      EXPECT_NE(plan.find("buffered"), std::string::npos) << plan;
    }
  }
}

}  // namespace
}  // namespace accy::testing
