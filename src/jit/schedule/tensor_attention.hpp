// Schedules attention on tensor cores.
#pragma once

#include <optional>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Takes what `flatten_attention` gives. Nothing unless the operands are 16-bit floats with at most 256 features, and
/// the queries fill a fragment. Of the tuning, `tile` counts through the tile shapes and `waves` is the number of
/// splits.
std::optional<std::vector<Launch>> schedule_tensor_attention(Launch launch, const ScheduleContext& context,
                                                             Temporaries& temporaries);

}  // namespace accy::jit
