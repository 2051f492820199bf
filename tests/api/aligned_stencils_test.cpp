// Stencils whose rows divide into aligned vectors, of which a GPU's thread takes one.
#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

class AlignedStencils : public DeviceTest {
 protected:
  /// The CPU has vectors of its own.
  static void expect_lanes(const std::string& plan, int lanes) {
    if (dev().backend() == Backend::cpu) return;
    EXPECT_NE(plan.find("stencil: "), std::string::npos) << plan;
    EXPECT_NE(plan.find("lanes=" + std::to_string(lanes)), std::string::npos) << plan;
  }

  template <class T>
  static std::vector<T> pattern(int count) {
    std::vector<T> values(count);
    for (int k = 0; k < count; ++k) values[k] = static_cast<T>(k * 7 % 31);
    return values;
  }

  template <class T>
  static void check_every_edge(int depth, int rows, int columns, int lanes) {
    SCOPED_TRACE(::testing::Message() << depth << 'x' << rows << 'x' << columns << " of " << sizeof(T) << " bytes");
    const auto mix = trace("mix", [](In<T, 3> x, InOut<T, 3> y) {
      y += tabulate(x.shape(), [&](Index i, Index j, Index k) {
        return x(i - 1, j, k + 1) + clamped(x)(i + 1, j + 2, k - 1) + wrapped(x)(i, j - 1, k - 3) + x(i, j, k + 2) +
               x(i, j, k);
      });
    });
    const std::vector<T> x = pattern<T>(depth * rows * columns);
    const auto at = [&](int i, int j, int k) { return i < 0 || k >= columns ? T{} : x[(i * rows + j) * columns + k]; };
    std::vector<T> wanted;
    for (int point = 0; point < std::ssize(x); ++point) {
      const int i = point / columns / rows;
      const int j = point / columns % rows;
      const int k = point % columns;
      wanted.push_back(1 + at(i - 1, j, k + 1) +
                       at(std::min(i + 1, depth - 1), std::min(j + 2, rows - 1), std::max(k - 1, 0)) +
                       at(i, (j + rows - 1) % rows, (k + columns - 3) % columns) + at(i, j, k + 2) + at(i, j, k));
    }
    // The last plane shows any store past the result.
    wanted.resize(wanted.size() + rows * columns, 1);
    const auto input = tensor(dev(), x, {depth, rows, columns});
    const auto whole = full<T>(dev(), {depth + 1, rows, columns}, 1);
    const auto y = slice(whole, axis<0>, 0, depth);
    mix(input, y);
    EXPECT_TRUE(all_equal(whole.to_vector(), wanted));
    const std::string plan = mix.explain(input, y).text;
    expect_lanes(plan, lanes);
    if (dev().backend() != Backend::cpu && lanes > 1 && depth >= 16) {
      EXPECT_NE(plan.find("planes=4"), std::string::npos) << plan;
    }
  }
};
ACCY_ON_EVERY_DEVICE(AlignedStencils);

TEST_P(AlignedStencils, KeepEachKindOfEdge) {
  check_every_edge<float>(19, 13, 524, 4);
  check_every_edge<float>(5, 4, 12, 4);
  check_every_edge<std::uint8_t>(18, 9, 268, 4);
  check_every_edge<std::int64_t>(17, 7, 134, 2);
  check_every_edge<float>(19, 13, 70, 1);
}

TEST_P(AlignedStencils, WriteSeveralResultsOfAnyWindowThatStartsAVector) {
  const auto both = trace("both", [](In<int, 2> x, Out<int, 2> slope, Out<short, 2> ahead) {
    slope = tabulate(slope.shape(), [&](Index i, Index j) { return x(i + 2, j + 5) * 3 - x(i, j + 3); });
    ahead = tabulate(slope.shape(), [&](Index i, Index j) { return cast<short>(x(i + 1, j + 1) + x(i, 0)); });
  });
  constexpr int rows = 11;
  constexpr int columns = 140;
  constexpr int pitch = columns + 12;
  const std::vector<int> x = pattern<int>((rows + 2) * pitch);
  for (const int start : {0, 4, 1}) {
    SCOPED_TRACE(start);
    std::vector<int> wanted_slope;
    std::vector<short> wanted_ahead;
    for (int point = 0; point < rows * columns; ++point) {
      const int* const row = &x[point / columns * pitch + start];
      const int j = point % columns;
      wanted_slope.push_back(row[2 * pitch + j + 5] * 3 - row[j + 3]);
      wanted_ahead.push_back(static_cast<short>(row[pitch + j + 1] + row[0]));
    }
    const auto window = slice(tensor(dev(), x, {rows + 2, pitch}), axis<1>, start, start + columns + 5);
    const auto slope = empty<int>(dev(), {rows, columns});
    const auto ahead = empty<short>(dev(), {rows, columns});
    both(window, slope, ahead);
    EXPECT_TRUE(all_equal(slope.to_vector(), wanted_slope));
    EXPECT_TRUE(all_equal(ahead.to_vector(), wanted_ahead));
    expect_lanes(both.explain(window, slope, ahead).text, start % 4 == 0 ? 4 : 1);
  }
}

}  // namespace
}  // namespace accy::testing
