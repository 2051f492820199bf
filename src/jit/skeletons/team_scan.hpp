// Scans over the threads of a GPU group, each of which brings one partial result.
#pragma once

#include "jit/skeletons/scanner.hpp"
#include "jit/skeletons/team.hpp"

namespace accy::jit {

struct Scanned {
  Partial before;  ///< Of the threads before this one.
  Partial total;   ///< Of all; the same in each.
};

/// Over each aligned run of `width` threads in a subgroup, in which this one is number `lane`. The whole subgroup must
/// get here together.
Scanned scan_subgroup(const Scanner& scanner, const Partial& own, Value lane, int width);

/// Over the runs of `width` members in a team, where the members of a run bring the same partial result. The whole
/// group must get here together.
Scanned scan_runs(Frame& frame, const Scanner& scanner, const Team& team, const Partial& own, int width);

}  // namespace accy::jit
