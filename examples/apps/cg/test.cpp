// Solves systems whose answers are known, on every device.
#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "solver.hpp"
#include "support/check.hpp"

namespace {

cg::Matrix read(const std::string& symmetry, const std::string& body) {
  std::istringstream text("%%MatrixMarket matrix coordinate real " + symmetry + "\r\n% A comment\n" + body);
  return cg::read_matrix_market(text);
}

void check_poisson(const accy::Device& device) {
  // The Laplacian of a product of two parabolas is known exactly, on a grid too.
  constexpr int side = 45;
  const auto parabola = [](int k) { return (k + 1.) * (side - k); };
  std::vector<double> b(side * side);
  for (int k = 0; k < side * side; ++k) b[k] = 2 * (parabola(k / side) + parabola(k % side));

  const cg::Matrix a = cg::poisson(side);
  const cg::Solution solution = cg::solve(device, a, b, 1e-11, 1000);
  check(solution.converged && solution.iterations < 4 * side, "iterations grow with the side, not the area");
  check(cg::relative_residual(a, solution.x, b) < 1e-10, "the residual");
  for (int k = 0; k < side * side; ++k)
    check(close_to(solution.x[k], parabola(k / side) * parabola(k % side), 1e-8), "the solution");

  const cg::Solution cut = cg::solve(device, a, b, 1e-11, 5);
  check(!cut.converged && cut.iterations == 5, "the limit on iterations");
}

void check_small(const accy::Device& device) {
  const cg::Solution three =
      cg::solve(device, read("symmetric", "3 3 4\n3 3 2\n1 1 4\n2 1 1\n2 2 3\n"), {6, 7, 6}, 1e-12, 100);
  check(three.converged && close_to(three.x[0], 1) && close_to(three.x[1], 2) && close_to(three.x[2], 3), "3 x 3");

  const cg::Matrix twice = read("general", "2 2 2\n1 1 2\n2 2 2\n");
  check(cg::solve(device, twice, {2, 4}, 0, 100).x == std::vector{1., 2.}, "a residual of 0 gives no NaN");
  check(cg::solve(device, twice, {0, 0}, 1e-8, 100).converged, "b = 0");
  check(!cg::solve(device, read("general", "2 2 2\n1 1 -2\n2 2 -1\n"), {1, 1}, 1e-8, 100).converged, "not definite");
}

}  // namespace

int main() {
  for (const accy::Device& device : accy::devices()) {
    if (!device.profile().supports(accy::DType::f64)) continue;
    std::printf("%s\n", device.name().c_str());
    check_poisson(device);
    check_small(device);
  }
  check_refused("first line", [] { read("hermitian", "1 1 1\n1 1 1\n"); });
  check_refused("must be square", [] { read("general", "2 3 2\n"); });
  check_refused("entry 2 is missing", [] { read("general", "2 2 2\n1 1 1\n"); });
  check_refused("entry 1 is missing, unreadable or outside", [] { read("general", "2 2 2\n3 1 1\n2 2 1\n"); });
}
