// Rewrites a stage whose reductions are divided among groups as stages that need no group to wait for another.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

struct SplitStage {
  Stage stage;
  /// Whether it reduces each piece on its own, under the schedule of the whole. The others need a schedule.
  bool by_pieces = false;
};

/// For each phase, or two that can share a pass, a stage that reduces the pieces and one that combines them; then a
/// map, if anything is stored for each column.
std::vector<SplitStage> split_columns(const Launch& whole, Fit fit, Temporaries& temporaries);

}  // namespace accy::jit
