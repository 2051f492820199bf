// The softmax whose first call is timed, and its reference.
#pragma once

#include <cmath>
#include <vector>

namespace bench {

constexpr int softmax_rows = 256, softmax_columns = 1000;

/// Along the rows of `sign * x`.
inline std::vector<double> expected_softmax(const std::vector<float>& x, int sign) {
  std::vector<double> y(x.size());
  for (std::size_t row = 0; row < x.size(); row += softmax_columns) {
    double total = 0;
    for (std::size_t k = row; k < row + softmax_columns; ++k) total += y[k] = std::exp(sign * double(x[k]));
    for (std::size_t k = row; k < row + softmax_columns; ++k) y[k] /= total;
  }
  return y;
}

}  // namespace bench
