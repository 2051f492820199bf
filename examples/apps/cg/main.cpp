// The `cg` command.
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "solver.hpp"
#include "support/command.hpp"
#include "support/stopwatch.hpp"

namespace {

constexpr const char* usage = R"(Usage: cg grid=SIDE|matrix=FILE [tolerance=1e-8] [iterations=100000] [out=FILE]

Solves A x = 1 by conjugate gradients, and writes x to the "out" file, a number to a line. A is Poisson's equation on a
square grid, or a symmetric, positive definite matrix from a Matrix Market file. ACCY_DEVICE chooses the device.
)";

void run(Arguments arguments) {
  cg::Matrix a;
  double tolerance = 1e-8;
  int iterations = 100'000;
  std::string out;
  for (const std::string_view argument : arguments) {
    if (const Setting setting(argument); setting.name == "grid") {
      a = cg::poisson(setting.number(1, 16384));
    } else if (setting.name == "matrix") {
      std::ifstream file{std::string(setting.value)};
      if (!file) throw std::runtime_error(std::string(setting.value) + " cannot be opened");
      a = cg::read_matrix_market(file);
    } else if (setting.name == "tolerance") {
      tolerance = setting.number(0., 1.);
    } else if (setting.name == "iterations") {
      iterations = setting.number(1, 1'000'000'000);
    } else if (setting.name == "out") {
      out = setting.value;
    } else {
      setting.refuse();
    }
  }
  if (a.starts.empty()) throw std::runtime_error("give grid=SIDE or matrix=FILE");

  const accy::Device device = accy::default_device();
  const std::vector<double> b(a.rows(), 1);
  const Stopwatch watch;
  const cg::Solution solution = cg::solve(device, a, b, tolerance, iterations);
  const double seconds = watch.seconds();
  std::printf("%d rows, %zu entries: %d iterations in %.3f s on %s, with any compiling\n|b - A x| / |b| = %.2e\n",
              a.rows(), a.values.size(), solution.iterations, seconds, device.name().c_str(),
              cg::relative_residual(a, solution.x, b));
  if (!solution.converged) throw std::runtime_error("it did not converge; is the matrix positive definite?");
  if (out.empty()) return;
  std::ofstream file(out);
  file.precision(17);
  for (const double value : solution.x) file << value << '\n';
  if (!file.flush()) throw std::runtime_error(out + " cannot be written");
}

}  // namespace

int main(int count, char** words) { return run_command(count, words, 1, usage, run); }
