// The peer of Eigen's array expressions, spread over the cores by OpenMP in pieces that stay in cache.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include "harness/harness.hpp"

namespace bench {
namespace {

using Eigen::Index;
using Vector = Eigen::Map<Eigen::ArrayXf>;
using Matrix = Eigen::Map<Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

/// Runs `body` on each piece of the case, where `at(k)` is that piece of operand `k`.
template <class Body>
void for_pieces(const Case& which, const Buffers& buffers, Index length, Body body) {
  const Index count = which.operands[0].size();
#pragma omp parallel for
  for (Index start = 0; start < count; start += length) {
    body([&](int k) { return Vector(buffers[k] + start, std::min(length, count - start)); });
  }
}

template <class Body>
void for_rows(const Case& which, const Buffers& buffers, Body body) {
  for_pieces(which, buffers, which.columns(), body);
}

void saxpy(const Case& which, const Buffers& buffers) {
  for_pieces(which, buffers, 1 << 14, [](auto at) { at(1) += saxpy_scale * at(0); });
}

void bias_gelu(const Case& which, const Buffers& buffers) {
  const Vector bias(buffers[1], which.columns());
  for_rows(which, buffers, [&](auto at) {
    const Vector x = at(0);
    const auto v = x + bias;
    at(2) = 0.5F * v * (1 + (0.7978846F * (v + 0.044715F * v.cube())).tanh());
  });
}

void black_scholes(const Case& which, const Buffers& buffers) {
  constexpr int length = 512;
  using Local = Eigen::Array<float, Eigen::Dynamic, 1, 0, length>;
  constexpr float root_half = std::numbers::sqrt2_v<float> / 2;
  for_pieces(which, buffers, length, [&](auto at) {
    const Local spread = volatility * at(2).sqrt();
    const Local discounted = at(1) * (-interest_rate * at(2)).exp();
    const Local d1 = (at(0) / discounted).log() / spread + 0.5F * spread;
    at(3) = 0.5F * (at(0) * (1 + (root_half * d1).erf()) - discounted * (1 + (root_half * (d1 - spread)).erf()));
    at(4) = at(3) - at(0) + discounted;
  });
}

void sum(const Case& which, const Buffers& buffers) {
  constexpr Index length = 1 << 16;
  const Vector x(buffers[0], which.columns());
  float total = 0;
#pragma omp parallel for reduction(+ : total)
  for (Index start = 0; start < x.size(); start += length) {
    total += x.segment(start, std::min(length, x.size() - start)).sum();
  }
  *buffers[1] = total;
}

void column_sum(const Case& which, const Buffers& buffers) {
  const Matrix x(buffers[0], which.rows(), which.columns());
  Vector y(buffers[1], x.cols());
  y.setZero();
  const Index whole = x.rows() / 4 * 4;
  for (Index row = whole; row < x.rows(); ++row) y += x.row(row).transpose();
#pragma omp parallel
  {
    Eigen::ArrayXf partial = Eigen::ArrayXf::Zero(x.cols());
#pragma omp for nowait
    for (Index row = 0; row < whole; row += 4) {
      partial += (x.row(row) + x.row(row + 1) + x.row(row + 2) + x.row(row + 3)).transpose();
    }
#pragma omp critical
    y += partial;
  }
}

void transpose_add(const Case& which, const Buffers& buffers) {
  constexpr Index tile = 128;
  const Matrix a(buffers[0], which.rows(), which.columns());
  const Matrix b(buffers[1], a.cols(), a.rows());
  Matrix y(buffers[2], a.cols(), a.rows());
#pragma omp parallel for collapse(2)
  for (Index top = 0; top < y.rows(); top += tile) {
    for (Index left = 0; left < y.cols(); left += tile) {
      const Index height = std::min(tile, y.rows() - top);
      const Index width = std::min(tile, y.cols() - left);
      // Eigen vectorises a transposition only in place.
      Eigen::Array<float, tile, tile, Eigen::RowMajor> copy;
      if (height < tile || width < tile) copy.setZero();
      copy.topLeftCorner(width, height) = a.block(left, top, width, height);
      copy.transposeInPlace();
      y.block(top, left, height, width) = copy.topLeftCorner(height, width) + b.block(top, left, height, width);
    }
  }
}

void softmax(const Case& which, const Buffers& buffers) {
  for_rows(which, buffers, [](auto at) {
    at(1) = (at(0) - at(0).maxCoeff()).exp();
    at(1) *= 1 / at(1).sum();
  });
}

void layer_norm(const Case& which, const Buffers& buffers) {
  const Vector weight(buffers[1], which.columns());
  const Vector bias(buffers[2], which.columns());
  for_rows(which, buffers, [&](auto at) {
    const float mean = at(0).mean();
    const float scale = 1 / std::sqrt((at(0) - mean).square().mean() + epsilon);
    at(3) = (at(0) - mean) * scale * weight + bias;
  });
}

void residual_rms_norm(const Case& which, const Buffers& buffers) {
  const Vector weight(buffers[2], which.columns());
  for_rows(which, buffers, [&](auto at) {
    at(3) = at(0) + at(1);
    at(4) = at(3) * (1 / std::sqrt(at(3).square().mean() + epsilon)) * weight;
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
