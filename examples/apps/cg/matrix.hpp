// Sparse square matrices on the host.
#pragma once

#include <istream>
#include <vector>

namespace cg {

/// Compressed sparse rows: row `i` has the entries from `starts[i]` up to `starts[i + 1]`.
struct Matrix {
  [[nodiscard]] int rows() const { return static_cast<int>(starts.size()) - 1; }

  std::vector<int> starts;
  std::vector<int> columns;
  std::vector<double> values;
};

/// The five-point Laplacian of a square grid whose surroundings are 0, negated.
Matrix poisson(int side);
/// Reads Matrix Market's coordinate form, with real or integer entries, general or symmetric.
Matrix read_matrix_market(std::istream& text);

/// |b - A x| / |b|, in plain loops.
double relative_residual(const Matrix& a, const std::vector<double>& x, const std::vector<double>& b);

}  // namespace cg
