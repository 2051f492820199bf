// What accy's side and the peers of the JIT's benchmarks share: clocks, random data, and results as lines of JSON.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iomanip>
#include <iostream>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace bench {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// One JSON object, printed at the end of the statement that makes it.
class Result {
 public:
  Result() { members_ << std::boolalpha << std::setprecision(7); }
  ~Result() { std::cout << '{' << members_.str() << "}\n" << std::flush; }

  template <class T>
  Result& operator()(const char* name, const T& value) {
    members_ << (members_.tellp() > 0 ? ", " : "") << std::quoted(name) << ": ";
    if constexpr (std::is_arithmetic_v<T>) {
      members_ << value;
    } else if constexpr (std::is_convertible_v<T, std::string>) {
      members_ << std::quoted(value);
    } else {
      members_ << '[';
      for (const auto& item : value) members_ << (&item == value.data() ? "" : ", ") << item;
      members_ << ']';
    }
    return *this;
  }

 private:
  std::ostringstream members_;
};

/// Floats from 0.5 to 1.5, or integers of either sign and any size.
template <class T>
std::vector<T> random_values(std::int64_t count, unsigned seed) {
  std::mt19937 bits(seed);
  std::vector<T> values(count);
  for (T& value : values) value = std::is_integral_v<T> ? T(bits()) : T(double(bits() + 0x8000'0000ULL) * 0x1p-32);
  return values;
}

inline double quantile(std::vector<double> values, double fraction) {
  const auto place = values.begin() + std::lround(fraction * double(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// Integers must be equal, and floats within 1e-4 of the expected value.
template <class Got, class Expected>
void require_close(const std::string& what, const std::vector<Got>& got, const std::vector<Expected>& expected) {
  constexpr double tolerance = std::is_integral_v<Got> ? 0 : 1e-4;
  const auto close = [](double a, double b) { return std::abs(a - b) <= tolerance * std::abs(b); };
  if (!std::equal(got.begin(), got.end(), expected.begin(), expected.end(), close)) {
    throw std::runtime_error(what + " gave a wrong result");
  }
}

using Action = std::function<void()>;

/// For each launch, the median of nine batches of about 5 ms. They take turns, so that all meet the same noise.
inline std::vector<double> nanoseconds_of(const std::vector<Action>& launches, const Action& synchronize) {
  const auto seconds_each = [&](const Action& launch, std::int64_t count) {
    const Stopwatch watch;
    for (std::int64_t k = 0; k < count; ++k) launch();
    synchronize();
    return watch.seconds() / double(count);
  };
  synchronize();
  std::vector<std::vector<double>> batches;
  batches.reserve(launches.size());
  for (const Action& launch : launches) batches.push_back({seconds_each(launch, 8)});
  for (int round = 0; round < 9; ++round) {
    for (std::size_t k = 0; k < launches.size(); ++k) {
      batches[k].push_back(seconds_each(launches[k], std::lround(std::ceil(5e-3 / batches[k].back()))));
    }
  }
  std::vector<double> medians;
  medians.reserve(batches.size());
  for (const auto& times : batches) medians.push_back(1e9 * quantile({times.begin() + 1, times.end()}, 0.5));
  return medians;
}

}  // namespace bench
