// The peer of OpenBLAS. The copy in NumPy's wheel has no header, so the few functions are declared here.
#include <cstdint>

#include "harness/harness.hpp"

#ifdef FROM_NUMPY
#define BLAS(name) scipy_cblas_##name##64_
using Count = std::int64_t;
#else
#define BLAS(name) cblas_##name
using Count = int;
#endif

extern "C" {
void BLAS(sgemm)(int, int, int, Count, Count, Count, float, const float*, Count, const float*, Count, float, float*,
                 Count);
void BLAS(dgemm)(int, int, int, Count, Count, Count, double, const double*, Count, const double*, Count, double,
                 double*, Count);
void BLAS(sgemv)(int, int, Count, Count, float, const float*, Count, const float*, Count, float, float*, Count);
}

namespace bench {
namespace {

constexpr int row_major = 101;
constexpr int plain = 111;
constexpr int transposed = 112;

template <class T, auto gemm>
void product(const Case& which, const Buffers& buffers) {
  const ProductSizes size(which);
  const auto m = static_cast<Count>(size.rows);
  const auto n = static_cast<Count>(size.columns);
  const auto k = static_cast<Count>(size.depth);
  const auto one = [&](std::int64_t batch) {
    const auto matrix = [&](int operand, std::int64_t count) {
      return reinterpret_cast<T*>(buffers[operand]) + batch * count;
    };
    gemm(row_major, plain, plain, m, n, k, 1, matrix(0, size.rows * k), k, matrix(1, size.depth * n), n, 0,
         matrix(2, size.rows * n), n);
  };
  if (size.batch == 1) return one(0);
#pragma omp parallel for
  for (std::int64_t batch = 0; batch < size.batch; ++batch) one(batch);
}

void with_vector(const Case& which, const Buffers& buffers) {
  const int matrix = which.operands[0].shape.size() == 2 ? 0 : 1;
  const auto rows = static_cast<Count>(which.operands[matrix].shape[0]);
  const auto columns = static_cast<Count>(which.operands[matrix].shape[1]);
  BLAS(sgemv)(row_major, matrix == 0 ? plain : transposed, rows, columns, 1, buffers[matrix], columns,
              buffers[1 - matrix], 1, 0, buffers[2], 1);
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  Machine host;
  const Implementation single = direct(product<float, BLAS(sgemm)>);
  serve(host, {
                  {"matmul", single},
                  {"matmul_f64", direct(product<double, BLAS(dgemm)>)},
                  {"matrix_vector", direct(with_vector)},
                  {"vector_matrix", direct(with_vector)},
                  {"few_rows", single},
                  {"long_depth", single},
                  {"batched", single},
              });
}
