// Schedules maps that read their neighbours.
#pragma once

#include <optional>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Nothing if the stage is not a map, or reads nothing at an offset from its own point.
std::optional<Launch> schedule_stencil(const Stage& stage, const ScheduleContext& context);

}  // namespace accy::jit
