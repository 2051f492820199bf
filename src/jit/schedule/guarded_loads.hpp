// Rewrites reads of a padded array so that a vector of them is one masked load.
#pragma once

#include "jit/plan/stage.hpp"

namespace accy::jit {

/// The stage with each `where(inside, load at clamped indices, 0)` as a load at the indices themselves, under a guard.
Stage with_guarded_loads(const Stage& stage);

}  // namespace accy::jit
