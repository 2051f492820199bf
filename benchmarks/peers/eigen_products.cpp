// Eigen's products. It threads only those of two matrices, so OpenMP divides the others.
#include <omp.h>

#include <Eigen/Dense>

#include "harness/harness.hpp"

namespace bench {
namespace {

template <int Side = Eigen::Dynamic>
using Matrix = Eigen::Map<Eigen::Matrix<float, Side, Side, Eigen::RowMajor>>;

void product(const Case& which, const Buffers& buffers) {
  const ProductSizes size(which);
  Matrix<>(buffers[2], size.rows, size.columns).noalias() =
      Matrix<>(buffers[0], size.rows, size.depth) * Matrix<>(buffers[1], size.depth, size.columns);
}

/// Calls `body(first, count)` in each thread, for its part of `total`.
template <class Body>
void in_parts(std::int64_t total, const Body& body) {
#pragma omp parallel
  {
    const std::int64_t first = total * omp_get_thread_num() / omp_get_num_threads();
    body(first, total * (omp_get_thread_num() + 1) / omp_get_num_threads() - first);
  }
}

void matrix_vector(const Case& which, const Buffers& buffers) {
  using Column = Eigen::Map<Eigen::VectorXf>;
  const std::int64_t depth = which.columns();
  in_parts(which.rows(), [&](std::int64_t first, std::int64_t count) {
    Column(buffers[2] + first, count).noalias() =
        Matrix<>(buffers[0] + first * depth, count, depth) * Column(buffers[1], depth);
  });
}

void vector_matrix(const Case& which, const Buffers& buffers) {
  using Row = Eigen::Map<Eigen::RowVectorXf>;
  const ProductSizes size(which);
  in_parts(size.columns, [&](std::int64_t first, std::int64_t count) {
    Row(buffers[2] + first, count).noalias() =
        Row(buffers[0], size.depth) * Matrix<>(buffers[1], size.depth, size.columns).middleCols(first, count);
  });
}

template <int Side>
void small_products(const ProductSizes& size, const Buffers& buffers) {
#pragma omp parallel for
  for (std::int64_t batch = 0; batch < size.batch; ++batch) {
    const auto matrix = [&](int operand, std::int64_t rows, std::int64_t columns) {
      return Matrix<Side>(buffers[operand] + batch * rows * columns, rows, columns);
    };
    matrix(2, size.rows, size.columns).noalias() =
        matrix(0, size.rows, size.depth).lazyProduct(matrix(1, size.depth, size.columns));
  }
}

/// Those who have many square matrices of one size write it in the type.
void batched(const Case& which, const Buffers& buffers) {
  const ProductSizes size(which);
  const std::int64_t side = size.rows == size.depth && size.columns == size.depth ? size.depth : 0;
  (side == 16 ? small_products<16> : side == 4 ? small_products<4> : small_products<Eigen::Dynamic>)(size, buffers);
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  Machine host;
  serve(host, {
                  {"matmul", direct(product)},
                  {"matrix_vector", direct(matrix_vector)},
                  {"vector_matrix", direct(vector_matrix)},
                  {"few_rows", direct(product)},
                  {"long_depth", direct(product)},
                  {"batched", direct(batched)},
              });
}
