// Chooses, for each array that is read by index, between computing it at every read and storing it first.
#pragma once

#include <vector>

#include "jit/plan/shapes.hpp"
#include "jit/plan/terms.hpp"
#include "jit/plan/variables.hpp"

namespace accy::jit {

/// Writing an element and reading it back, in additions.
inline constexpr double round_trip = 100;

/// For each node, whether it is better stored.
std::vector<bool> choose_stored(const Program& program, const Shapes& shapes, const Variables& variables, Fit fit);

/// Stands in for the count of a loop that only the data can tell.
inline constexpr std::int64_t guessed_trips = 64;

}  // namespace accy::jit
