// Seeded test data, and comparisons with references.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace accy::testing {

inline std::vector<float> noise(std::int64_t count, float low = -1, float high = 1, unsigned seed = 1) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> between(low, high);
  std::vector<float> values(count);
  for (float& value : values) value = between(engine);
  return values;
}

/// Names only the first difference, which suits long arrays.
template <class T>
::testing::AssertionResult all_equal(const std::vector<T>& got, const std::vector<T>& wanted) {
  if (got.size() != wanted.size())
    return ::testing::AssertionFailure() << got.size() << " elements, not " << wanted.size();
  const auto [mine, theirs] = std::ranges::mismatch(got, wanted);
  if (mine == got.end()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "element " << mine - got.begin() << " is " << ::testing::PrintToString(*mine)
                                       << ", not " << ::testing::PrintToString(*theirs);
}

/// Each element is within `tolerance` times the sum of `floor` and the magnitude of the one wanted, or is the same
/// infinity, or both are NaN.
template <class T>
::testing::AssertionResult all_close(const std::vector<T>& got, const std::vector<double>& wanted, double tolerance,
                                     double floor = 1) {
  if (got.size() != wanted.size())
    return ::testing::AssertionFailure() << got.size() << " elements, not " << wanted.size();
  for (std::size_t k = 0; k < got.size(); ++k) {
    const double value = got[k];
    const bool close = std::isfinite(wanted[k])
                           ? std::abs(value - wanted[k]) <= tolerance * (floor + std::abs(wanted[k]))
                           : value == wanted[k] || (std::isnan(value) && std::isnan(wanted[k]));
    if (!close) return ::testing::AssertionFailure() << "element " << k << " is " << value << ", not " << wanted[k];
  }
  return ::testing::AssertionSuccess();
}

}  // namespace accy::testing
