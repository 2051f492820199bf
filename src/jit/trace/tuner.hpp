// The schedules that are worth measuring. The search changes one choice at a time, and keeps a change that wins.
#pragma once

#include <string>
#include <vector>

#include "jit/schedule/blueprint.hpp"

namespace accy::jit {

/// Each sets one choice, and the most promising comes first. A skeleton joins the search by listing its own here.
std::vector<Tuning> changes_to_try(const Blueprint& blueprint);

/// `base` with the choices that `change` sets.
Tuning with_change(Tuning base, const Tuning& change);

/// Such as `threads=128 unroll=2`.
std::string to_string(const Tuning& tuning);

}  // namespace accy::jit
