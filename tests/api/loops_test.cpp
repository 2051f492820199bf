// Loops of run-time length, alone and nested in `tabulate`, through the public interface.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include <accy/accy.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

using std::vector;

class Loops : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Loops);

TEST_P(Loops, ASparseProductHasRowsOfAnyLength) {
  constexpr auto product = kernel<"product(starts, columns, values, x)">(
      [](In<int, 1> starts, In<int, 1> columns, In<int, 1> values, In<int, 1> x) {
        return tabulate({starts.shape(0) - 1}, [&](Index row) {
          return fold(starts(row), starts(row + 1), 0,
                      [&](Index k, auto total) { return total + values(k) * x(columns(k)); });
        });
      });
  vector<int> x(50);
  std::iota(x.begin(), x.end(), -20);
  vector<int> starts{0};
  vector<int> columns;
  vector<int> values;
  vector<int> expected(301);
  for (int row = 0; row < 301; ++row) {
    for (int k = 0; k < row * row % 23; ++k) {
      columns.push_back((row + 7 * k) % 50);
      values.push_back(k - 5);
      expected[row] += values.back() * x[columns.back()];
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  EXPECT_EQ(product(tensor(dev(), starts), tensor(dev(), columns), tensor(dev(), values), tensor(dev(), x)).to_vector(),
            expected);
}

constexpr auto pull = [](const auto& gap) { return gap / (gap * gap + 0.5F); };

constexpr auto forces = kernel<"forces(place, mass)">([](In<float, 1> place, In<float, 1> mass) {
  const auto by_sum = tabulate(place.shape(), [&](Index i) { return sum(mass * pull(place - place(i))); });
  const auto by_fold = tabulate(place.shape(), [&](Index i) {
    return fold(0, place.shape(0), 0.F,
                [&](Index j, auto total) { return total + mass(j) * pull(place(j) - place(i)); });
  });
  return std::tuple{by_sum, by_fold};
});

TEST_P(Loops, BodiesAttractBySumAndByFold) {
  constexpr int count = 203;
  vector<float> place(count);
  vector<float> mass(count);
  for (int k = 0; k < count; ++k) {
    place[k] = static_cast<float>(5 * std::sin(k));
    mass[k] = static_cast<float>(1 + k % 3);
  }
  const auto [by_sum, by_fold] = forces(tensor(dev(), place), tensor(dev(), mass));
  for (const vector<float>& got : {by_sum.to_vector(), by_fold.to_vector()}) {
    for (int i = 0; i < count; ++i) {
      double expected = 0;
      for (int j = 0; j < count; ++j) expected += mass[j] * pull(double{place[j]} - place[i]);
      ASSERT_NEAR(got.at(i), expected, 1e-3) << i;
    }
  }
}

TEST_P(Loops, LanesBeyondTheEndKeepNoLoopAlive) {
  // From 0, which is what such a lane may read, this loop would never end.
  constexpr auto twos = kernel<"twos(x)">([](In<int, 1> x) {
    return std::get<1>(while_loop(
        std::tuple{x, 0}, [](auto n, auto) { return n % 2 == 0; },
        [](auto n, auto count) { return std::tuple{n / 2, count + 1}; }));
  });
  for (const unsigned count : {1U, 19U, 1001U}) {
    vector<int> x(count);
    vector<int> expected(count);
    for (unsigned k = 0; k < count; ++k) {
      x[k] = static_cast<int>(k + 1);
      expected[k] = std::countr_zero(k + 1);
    }
    EXPECT_EQ(twos(tensor(dev(), x)).to_vector(), expected);
  }
}

TEST_P(Loops, Nest) {
  constexpr auto coprimes = kernel<"coprimes(n)">([](Scalar<int> n) {
    return tabulate({n}, [](Index i) {
      return fold(1, i + 1, 0, [&](Index k, auto count) {
        const auto [divisor, rest] = while_loop(
            std::tuple{i, k}, [](auto, auto b) { return b != 0; }, [](auto a, auto b) { return std::tuple{b, a % b}; });
        return count + cast<int>(divisor == 1);
      });
    });
  });
  EXPECT_EQ(coprimes.on(dev())(13).to_vector(), (vector{0, 1, 1, 2, 2, 4, 2, 6, 4, 6, 4, 10, 4}));
}

TEST_P(Loops, AFoldOverArraysMayTakeNoStep) {
  constexpr auto horner = kernel<"horner(c, x)">([](In<int, 1> c, In<int, 2> x) {
    return fold(0, c.shape(0), 1, [&](Index k, auto total) { return total * x + c(k); });
  });
  const auto x = tensor(dev(), vector{0, 1, 2, 3}, {2, 2});
  EXPECT_EQ(horner(tensor(dev(), vector{2, 5}), x).to_vector(), (vector{5, 8, 13, 20}));
  EXPECT_EQ(horner(empty<int>(dev(), {0}), x).to_vector(), (vector{1, 1, 1, 1}));
  EXPECT_EQ(eval(fold(5, 8, x, [](Index k, auto total) { return total + cast<int>(k); })).to_vector(),
            (vector{18, 19, 20, 21}));
}

TEST_P(Loops, AStepThatIsNotTakenCannotFault) {
  constexpr auto chase = kernel<"chase(next)">([](In<int, 1> next) {
    return tabulate(next.shape(), [&](Index i) {
      return while_loop(next(i), [](auto at) { return at >= 0; }, [&](auto at) { return take(next, at, axis<0>); });
    });
  });
  EXPECT_EQ(chase(tensor(dev(), vector{2, -7, 1, -9, 3})).to_vector(), (vector{-7, -7, -7, -9, -9}));
}

}  // namespace
}  // namespace accy::testing
