// The workloads with run-time parameters, as plain C++. The peers run these, and in double they are the reference.
//
// Each is a set of independent items. Its one parameter is a member, so that no compiler sees the value.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "measure.hpp"

#ifdef __CUDACC__
#define BENCH_ANYWHERE __host__ __device__
#else
#define BENCH_ANYWHERE
#endif

namespace bench {

/// A moving sum, delayed by its radius, with zeros before the start.
struct FilterRadius {
  using Element = float;
  static constexpr const char* name = "filter radius";
  static constexpr int usual = 3;
  int parameter;

  static constexpr int inputs = 1, item_elements = 1, block_elements = 1;
  template <class Real>
  BENCH_ANYWHERE void operator()(int item, const Real* x, const Real* /*unused*/, Real* y) const {
    Real total = 0;
    for (int k = item < 2 * parameter ? 0 : item - 2 * parameter; k <= item; ++k) total += x[k];
    y[item] = total;
  }
};

struct Exponent {
  using Element = float;
  static constexpr const char* name = "exponent";
  static constexpr float usual = 3;
  float parameter;

  static constexpr int inputs = 1, item_elements = 1, block_elements = 1;
  template <class Real>
  BENCH_ANYWHERE void operator()(int item, const Real* x, const Real* /*unused*/, Real* y) const {
    y[item] = std::pow(x[item], Real(parameter));
  }
};

struct Divisor {
  using Element = std::int32_t;
  static constexpr const char* name = "divisor";
  static constexpr std::int32_t usual = 7;
  std::int32_t parameter;

  static constexpr int inputs = 1, item_elements = 1, block_elements = 1;
  BENCH_ANYWHERE void operator()(int item, const Element* x, const Element* /*unused*/, Element* y) const {
    y[item] = x[item] / parameter + x[item] % parameter;
  }
};

/// Scales rows to length 1. An item is a row.
struct TinyExtent {
  using Element = float;
  static constexpr const char* name = "tiny inner extent";
  static constexpr int usual = 3;
  int parameter;

  static constexpr int inputs = 1, item_elements = usual, block_elements = usual;
  template <class Real>
  BENCH_ANYWHERE void operator()(int item, const Real* x, const Real* /*unused*/, Real* y) const {
    const int row = item * parameter;
    Real squares = 0;
    for (int k = 0; k < parameter; ++k) squares += x[row + k] * x[row + k];
    const Real scale = 1 / std::sqrt(squares);
    for (int k = 0; k < parameter; ++k) y[row + k] = x[row + k] * scale;
  }
};

/// Multiplies pairs of square matrices. An item is a row of a product.
struct SmallMatrices {
  using Element = float;
  static constexpr const char* name = "small matrices";
  static constexpr int usual = 4;
  int parameter;

  static constexpr int inputs = 2, item_elements = usual, block_elements = usual * usual;
  template <class Real>
  BENCH_ANYWHERE void operator()(int item, const Real* a, const Real* b, Real* c) const {
    const int n = parameter;
    const Real* right = b + item / n * n * n;
    for (int j = 0; j < n; ++j) {
      Real total = 0;
      for (int k = 0; k < n; ++k) total += a[item * n + k] * right[k * n + j];
      c[item * n + j] = total;
    }
  }
};

/// The operands of a workload on the host. Together they take about the bytes of two arrays of `size` elements.
template <class Workload>
struct Problem {
  using Element = typename Workload::Element;
  using Wide = std::conditional_t<std::is_integral_v<Element>, Element, double>;

  explicit Problem(int size)
      : blocks(std::max(size / (Workload::inputs + 1) * 2 / Workload::block_elements, 1)),
        elements(blocks * Workload::block_elements),
        items(elements / Workload::item_elements),
        first(random_values<Element>(elements, 1)),
        second(random_values<Element>(Workload::inputs > 1 ? elements : 1, 2)),
        expected(elements) {
    const std::vector<Wide> x(first.begin(), first.end());
    const std::vector<Wide> y(second.begin(), second.end());
    for (int item = 0; item < items; ++item) Workload{Workload::usual}(item, x.data(), y.data(), expected.data());
  }

  static Workload at_run_time() {
    const volatile auto hidden = Workload::usual;
    return {hidden};
  }

  void check(const std::vector<Element>& got) const { require_close(Workload::name, got, expected); }

  int blocks, elements, items;
  std::vector<Element> first, second;
  std::vector<Wide> expected;
};

/// A peer's `main`. `time` checks a `Problem` and gives the nanoseconds of a launch.
template <class Time>
int run_peer(int count, char** arguments, Time time) try {
  if (count != 2) throw std::runtime_error("give the number of elements");
  const auto run = [&]<class Workload>(const Problem<Workload>& problem) {
    const double nanoseconds = time(problem);
    Result()("workload", Workload::name)("compiled_ns", nanoseconds);
  };
  const int size = std::stoi(arguments[1]);
  run(Problem<FilterRadius>(size));
  run(Problem<Exponent>(size));
  run(Problem<Divisor>(size));
  run(Problem<TinyExtent>(size));
  run(Problem<SmallMatrices>(size));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace bench
