// The formulas of matrix products and convolutions, one element at a time, in double precision.
#include <cmath>

#include "harness/reference.hpp"

namespace bench {
namespace {

using Index = std::int64_t;

/// The root mean square of a sum of so many products of numbers that are uniform from -1 to 1.
double typical_sum(Index depth) { return std::sqrt(depth) / 3; }

Outputs product(const Case& which) {
  const ProductSizes size(which);
  const auto at = [size, &in = which.operands](Index position) {
    const Index row = position / size.columns;
    const Index column = position % size.columns;
    const Index top = row / size.rows * size.depth * size.columns + column;
    double sum = 0;
    for (Index k = 0; k < size.depth; ++k) sum += double{in[0][row * size.depth + k]} * in[1][top + k * size.columns];
    return size.has_bias ? gelu_tanh(sum + in[2][column]) : sum;
  };
  const Format format = which.operands[0].format;
  const bool coarse =
      which.workload.find("tf32") != std::string::npos || format == Format::bf16 || format == Format::f16;
  return {{.at = at,
           .scale = typical_sum(size.depth),
           .run_length = size.depth > 100'000 ? 4 : 128,
           .tolerance = coarse                  ? 1e-2
                        : format == Format::f64 ? 1e-12
                                                : 1e-4}};
}

Outputs conv2d(const Case& which) {
  const Operand& x = which.operands[0];
  const Operand& filters = which.operands[1];
  const Index side = x.shape[3];
  const Index window = filters.shape[3];
  const Index depth = filters.size() / filters.shape[0];
  const auto at = [=, &x, &filters](Index position) {
    const Index plane = position / (side * side);
    double sum = 0;
    for (Index k = 0; k < depth; ++k) {
      const Index channel = plane / filters.shape[0] * x.shape[1] + k / (window * window);
      const Index i = position / side % side + k / window % window - window / 2;
      const Index j = position % side + k % window - window / 2;
      if (i < 0 || i >= side || j < 0 || j >= side) continue;
      sum += double{x[(channel * side + i) * side + j]} * filters[plane % filters.shape[0] * depth + k];
    }
    return sum;
  };
  return {{at, typical_sum(depth)}};
}

}  // namespace

Formulas product_formulas() {
  Formulas formulas{{"conv2d", conv2d}};
  for (const char* name :
       {"matmul", "matmul_gelu", "matmul_f64", "matmul_bf16", "matmul_bf16_gelu", "matmul_f16", "matmul_tf32",
        "matmul_tf32_gelu", "matrix_vector", "vector_matrix", "few_rows", "long_depth", "batched"}) {
    formulas[name] = product;
  }
  return formulas;
}

}  // namespace bench
