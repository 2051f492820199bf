// Keeps a core that reduces across rows from scattering its results over more lines than its cache holds.
#pragma once

#include <optional>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Nothing unless the lanes of `whole`, which is the stage's usual launch, would often store to so many lines.
/// The results then go to temporaries in the order of the operands, and a map turns them.
std::optional<std::vector<Launch>> schedule_turned(const Stage& stage, const Launch& whole,
                                                   const ScheduleContext& context, Temporaries& temporaries);

}  // namespace accy::jit
