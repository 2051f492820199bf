// How the examples check their own results.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string_view>

/// Ends the program with a failure unless the claim holds.
inline void check(bool holds, std::string_view claim) {
  if (holds) return;
  std::fprintf(stderr, "FAILED: %.*s\n", static_cast<int>(claim.size()), claim.data());
  std::exit(EXIT_FAILURE);
}

/// False for NaN.
inline bool close_to(double got, double wanted, double tolerance = 1e-5) {
  return std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted));
}

/// Ends the program with a failure unless the action throws an error that has these words in it.
template <class Action>
void check_refused(std::string_view words, const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    check(std::string_view(error.what()).find(words) != std::string_view::npos, error.what());
    return;
  }
  check(false, words);
}
