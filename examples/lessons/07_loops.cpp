// Lesson 7: loops.
//
// When the number of turns depends on the data, the loop has to be part of the kernel. `fold` counts from one bound to
// another, and `while_loop` goes on for as long as a condition holds. Both pass a state from each turn to the next.
#include <cmath>
#include <cstdio>
#include <tuple>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"

using namespace accy;

// The state here is a tuple, whose members arrive as separate arguments. Each point has a loop of its own. On the CPU
// a vector of points takes its turns together, and those that have finished are masked.
constexpr auto mandelbrot = kernel<"mandelbrot(limit, steps)">([](Scalar<int> limit, Out<int, 2> steps) {
  steps = tabulate(steps.shape(), [&](Index i, Index j) {
    const auto a = cast<float>(j - 54) / 26, b = cast<float>(i - 12) / 11;
    const auto stays = [&](auto x, auto y, auto count) { return x * x + y * y <= 4 && count < limit; };
    const auto square = [&](auto x, auto y, auto count) {
      return std::tuple{x * x - y * y + a, 2 * x * y + b, count + 1};
    };
    return std::get<2>(while_loop(std::tuple{a, b, 0}, stays, square));
  });
});

// The bounds of a `fold` may come from an array. Here each row of a sparse matrix has its own run of entries.
constexpr auto sparse_product = kernel<"sparse_product(starts, columns, values, x)">(
    [](In<int, 1> starts, In<int, 1> columns, In<float, 1> values, In<float, 1> x) {
      return tabulate({starts.shape(0) - 1}, [&](Index row) {
        return fold(starts(row), starts(row + 1), 0.f,
                    [&](Index k, auto total) { return total + values(k) * x(columns(k)); });
      });
    });

int main() {
  const Device dev = default_device();

  constexpr int limit = 30;
  const auto steps = empty<int>(dev, {25, 72});
  mandelbrot(limit, steps);
  draw("Steps until each point escapes", steps);
  const std::vector<int> counts = steps.to_vector();
  const auto on_real_axis = [&](double a) { return counts[12 * 72 + 54 + std::lround(a * 26)]; };
  check(on_real_axis(0) == limit && on_real_axis(-1) == limit && on_real_axis(-2) == limit, "these never escape");
  check(on_real_axis(0.5) == 4 && counts[0] == 0, "these escape, soon and at once");

  //  | 2 0 1 |   | 1 |
  //  | 0 0 0 | x | 2 |
  //  | 0 4 0 |   | 3 |
  const std::vector<float> product = sparse_product(tensor(dev, {0, 2, 2, 3}), tensor(dev, {0, 2, 1}),
                                                    tensor(dev, {2.f, 1.f, 4.f}), tensor(dev, {1.f, 2.f, 3.f}))
                                         .to_vector();
  std::printf("\nThe sparse product is %g, %g, %g\n", product[0], product[1], product[2]);
  check(product == std::vector{5.f, 0.f, 8.f}, "the sparse product");
}
