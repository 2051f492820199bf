// An operator for scans that does not commute and does not round: the composition of maps x -> a * x + b modulo 2^32.
#pragma once

#include <cstdint>
#include <random>
#include <tuple>
#include <vector>

#include <accy/accy.hpp>

namespace accy::testing {

inline constexpr auto compose = [](auto a1, auto b1, auto a2, auto b2) { return std::tuple{a1 * a2, b1 * a2 + b2}; };
inline constexpr std::tuple identity_map{1U, 0U};

using Matrix = In<std::uint32_t, 2>;

// Each writes where the composed maps of a row take 1. For a total, `out` has one column.
inline constexpr auto compose_inclusive = [](const Matrix& a, const Matrix& b, Out<std::uint32_t, 2> out) {
  const auto [scale, shift] = scan(std::tuple{a, b}, axis<1>, identity_map, compose);
  out = scale + shift;
};
inline constexpr auto compose_exclusive = [](const Matrix& a, const Matrix& b, Out<std::uint32_t, 2> out) {
  const auto [scale, shift] = scan(std::tuple{a, b}, axis<1>, identity_map, compose, exclusive);
  out = scale + shift;
};
inline constexpr auto compose_total = [](const Matrix& a, const Matrix& b, Out<std::uint32_t, 2> out) {
  const auto [scale, shift] = reduce(std::tuple{a, b}, axis<1>, identity_map, compose, keepdims);
  out = scale + shift;
};

/// Rows of seeded maps. Every `a` is odd, so each map changes all results after it.
struct AffineMaps {
  AffineMaps(std::int64_t rows, std::int64_t columns) : rows(rows), columns(columns), a(rows * columns), b(a) {
    std::minstd_rand engine(rows + 31 * columns);
    for (std::uint32_t& scale : a) scale = engine() | 1U;
    for (std::uint32_t& shift : b) shift = engine();
  }

  [[nodiscard]] std::vector<std::uint32_t> composed(detail::ir::ScanKind kind) const {
    using detail::ir::ScanKind;
    std::vector<std::uint32_t> results;
    for (std::int64_t row = 0; row < rows; ++row) {
      std::uint32_t x = 1;
      for (std::int64_t k = row * columns; k < (row + 1) * columns; ++k) {
        if (kind == ScanKind::exclusive) results.push_back(x);
        x = a[k] * x + b[k];
        if (kind == ScanKind::inclusive) results.push_back(x);
      }
      if (kind == ScanKind::total) results.push_back(x);
    }
    return results;
  }

  std::int64_t rows;
  std::int64_t columns;
  std::vector<std::uint32_t> a;
  std::vector<std::uint32_t> b;
};

}  // namespace accy::testing
