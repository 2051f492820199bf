// Rewrites a scan whose rows are divided among groups as stages that need no group to wait for another.
#pragma once

#include <vector>

#include "jit/schedule/split.hpp"

namespace accy::jit {

/// A stage that reduces the pieces, and one that combines their totals. Unless only the row's total is wanted, a third
/// scans each piece from the total before it.
std::vector<SplitStage> split_scan(const Launch& whole, Fit fit, Temporaries& temporaries);

}  // namespace accy::jit
