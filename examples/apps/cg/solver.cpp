// The step lengths are tensors of rank 0, which one kernel writes and the next reads. So the host only queues work,
// and a GPU never waits for it, except when the host looks at the residual.
#include "solver.hpp"

#include <stdexcept>
#include <utility>

namespace cg {
namespace {

using namespace accy;

constexpr int iterations_between_looks = 16;

constexpr auto multiply = kernel<"multiply(starts, columns, values, p, q)", Math::fast>(
    [](In<int, 1> starts, In<int, 1> columns, In<double, 1> values, In<double, 1> p, Out<double, 1> q) {
      q = tabulate(p.shape(), [&](Index row) {
        return fold(starts(row), starts(row + 1), 0.,
                    [&](Index k, auto total) { return total + values(k) * p(columns(k)); });
      });
    });

/// The residual may reach 0 between two looks. The iterations that follow then change nothing.
constexpr auto ratio(const Expr<double, 0>& a, const Expr<double, 0>& b) { return where(b > 0, a / b, 0); }

/// `squared` is the sum of the squares of the residual `r`.
constexpr auto descend = kernel<"descend(p, q, curvature, squared, x, r)", Math::fast>(
    [](In<double, 1> p, In<double, 1> q, In<double, 0> curvature, In<double, 0> squared, InOut<double, 1> x,
       InOut<double, 1> r) {
      const auto step = ratio(squared, curvature);
      x += step * p;
      r -= step * q;
    });

constexpr auto dot = kernel<"dot(a, b, total)", Math::fast>(
    [](In<double, 1> a, In<double, 1> b, Out<double, 0> total) { total = sum(a * b); });

constexpr auto turn = kernel<"turn(r, squared, next_squared, p)", Math::fast>(
    [](In<double, 1> r, In<double, 0> squared, In<double, 0> next_squared, InOut<double, 1> p) {
      p = r + ratio(next_squared, squared) * p;
    });

}  // namespace

Solution solve(const Device& device, const Matrix& a, const std::vector<double>& b, double tolerance,
               int most_iterations) {
  if (std::ssize(b) != a.rows()) throw std::runtime_error("b must have an element for each row of the matrix");
  const auto starts = tensor(device, a.starts), columns = tensor(device, a.columns);
  const auto values = tensor(device, a.values);
  const auto r = tensor(device, b), p = r.copy();
  const auto x = zeros<double>(device, r.shape()), q = empty<double>(device, r.shape());
  const auto curvature = empty<double>(device, {});
  auto squared = empty<double>(device, {}), next_squared = empty<double>(device, {});
  dot(r, r, squared);

  const double goal = tolerance * tolerance * squared.item();
  int iterations = 0;
  while (squared.item() > goal && iterations < most_iterations) {
    for (int k = 0; k < iterations_between_looks && iterations < most_iterations; ++k, ++iterations) {
      multiply(starts, columns, values, p, q);
      dot(p, q, curvature);
      descend(p, q, curvature, squared, x, r);
      dot(r, r, next_squared);
      turn(r, squared, next_squared, p);
      std::swap(squared, next_squared);
    }
  }
  return {x.to_vector(), iterations, squared.item() <= goal};
}

}  // namespace cg
