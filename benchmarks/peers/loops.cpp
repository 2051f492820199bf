// The peer of plain loops under OpenMP. It is built with -ffast-math, which lets the C library's vector functions in.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "harness/harness.hpp"

namespace bench {
namespace {

using Index = std::int64_t;

void saxpy(const Case& which, const Buffers& buffers) {
  const Index count = which.columns();
  const float* x = buffers[0];
  float* y = buffers[1];
#pragma omp parallel for simd
  for (Index k = 0; k < count; ++k) y[k] += saxpy_scale * x[k];
}

/// Calls `body(offset of the row, columns)` for each row.
template <class Body>
void for_rows(const Case& which, Body body) {
  const Index rows = which.rows();
  const Index columns = which.columns();
#pragma omp parallel for
  for (Index row = 0; row < rows; ++row) body(row * columns, columns);
}

void bias_gelu(const Case& which, const Buffers& buffers) {
  for_rows(which, [x = buffers[0], bias = buffers[1], y = buffers[2]](Index row, Index columns) {
#pragma omp simd
    for (Index k = 0; k < columns; ++k) {
      const float v = x[row + k] + bias[k];
      y[row + k] = v / (1 + std::exp(-1.5957691F * (v + 0.044715F * v * v * v)));
    }
  });
}

void black_scholes(const Case& which, const Buffers& buffers) {
  const Index count = which.columns();
  const float *spot = buffers[0], *strike = buffers[1], *years = buffers[2];
  float *call = buffers[3], *put = buffers[4];
  const auto normal = [](float d) { return 0.5F + 0.5F * std::erf(d / std::numbers::sqrt2_v<float>); };
#pragma omp parallel for simd
  for (Index k = 0; k < count; ++k) {
    const float spread = volatility * std::sqrt(years[k]);
    const float discounted = strike[k] * std::exp(-interest_rate * years[k]);
    const float d1 = std::log(spot[k] / discounted) / spread + spread / 2;
    call[k] = spot[k] * normal(d1) - discounted * normal(d1 - spread);
    put[k] = call[k] - spot[k] + discounted;
  }
}

void sum(const Case& which, const Buffers& buffers) {
  const Index count = which.columns();
  const float* x = buffers[0];
  float total = 0;
#pragma omp parallel for reduction(+ : total)
  for (Index k = 0; k < count; ++k) total += x[k];
  *buffers[1] = total;
}

void column_sum(const Case& which, const Buffers& buffers) {
  const Index rows = which.rows();
  const Index columns = which.columns();
  const float* x = buffers[0];
  float* y = buffers[1];
  std::fill_n(y, columns, 0.F);
#pragma omp parallel for reduction(+ : y[ : columns])
  for (Index row = 0; row < rows; ++row) {
    for (Index k = 0; k < columns; ++k) y[k] += x[row * columns + k];
  }
}

void transpose_add(const Case& which, const Buffers& buffers) {
  constexpr Index tile = 64;
  const Index rows = which.rows();
  const Index columns = which.columns();
  const float *a = buffers[0], *b = buffers[1];
  float* y = buffers[2];
#pragma omp parallel for collapse(2)
  for (Index top = 0; top < columns; top += tile) {
    for (Index left = 0; left < rows; left += tile) {
      // Rows of a power-of-two length would all fall in one cache set, so the tile is read from a padded copy.
      float copy[tile][tile + 1];
      const Index height = std::min(tile, columns - top);
      const Index width = std::min(tile, rows - left);
      for (Index j = 0; j < width; ++j) {
        for (Index i = 0; i < height; ++i) copy[j][i] = a[(left + j) * columns + top + i];
      }
      for (Index i = 0; i < height; ++i) {
        const Index start = (top + i) * rows + left;
#pragma omp simd
        for (Index j = 0; j < width; ++j) y[start + j] = copy[j][i] + b[start + j];
      }
    }
  }
}

void softmax(const Case& which, const Buffers& buffers) {
  for_rows(which, [x = buffers[0], y = buffers[1]](Index row, Index columns) {
    float greatest = x[row];
    for (Index k = row; k < row + columns; ++k) greatest = std::max(greatest, x[k]);
    float total = 0;
    for (Index k = row; k < row + columns; ++k) total += y[k] = std::exp(x[k] - greatest);
    for (Index k = row; k < row + columns; ++k) y[k] *= 1 / total;
  });
}

void layer_norm(const Case& which, const Buffers& buffers) {
  for_rows(which, [x = buffers[0], weight = buffers[1], bias = buffers[2], y = buffers[3]](Index row, Index columns) {
    float mean = 0;
    for (Index k = row; k < row + columns; ++k) mean += x[k];
    mean /= columns;
    float squares = 0;
    for (Index k = row; k < row + columns; ++k) squares += (x[k] - mean) * (x[k] - mean);
    const float scale = 1 / std::sqrt(squares / columns + epsilon);
#pragma omp simd
    for (Index k = 0; k < columns; ++k) y[row + k] = (x[row + k] - mean) * scale * weight[k] + bias[k];
  });
}

void residual_rms_norm(const Case& which, const Buffers& buffers) {
  const float *x = buffers[0], *residual = buffers[1], *weight = buffers[2];
  for_rows(which, [=, added = buffers[3], y = buffers[4]](Index row, Index columns) {
    float squares = 0;
    for (Index k = row; k < row + columns; ++k) {
      added[k] = x[k] + residual[k];
      squares += added[k] * added[k];
    }
    const float scale = 1 / std::sqrt(squares / columns + epsilon);
#pragma omp simd
    for (Index k = 0; k < columns; ++k) y[row + k] = added[row + k] * scale * weight[k];
  });
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  Machine host;
  serve(host, {
                  {"saxpy", direct(saxpy)},
                  {"bias_gelu", direct(bias_gelu)},
                  {"black_scholes", direct(black_scholes)},
                  {"sum", direct(sum)},
                  {"column_sum", direct(column_sum)},
                  {"transpose_add", direct(transpose_add)},
                  {"softmax", direct(softmax)},
                  {"layer_norm", direct(layer_norm)},
                  {"residual_rms_norm", direct(residual_rms_norm)},
              });
}
