// Conjugate gradients.
#pragma once

#include <vector>

#include <accy/accy.hpp>

#include "matrix.hpp"

namespace cg {

struct Solution {
  std::vector<double> x;
  int iterations = 0;
  bool converged = false;
};

/// Solves A x = b for a symmetric, positive definite A, until the residual is at most `tolerance` times b in length.
Solution solve(const accy::Device& device, const Matrix& a, const std::vector<double>& b, double tolerance,
               int most_iterations);

}  // namespace cg
