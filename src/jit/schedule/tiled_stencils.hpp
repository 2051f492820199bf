// Schedules a map together with the producers that are staged for each of its tiles.
#pragma once

#include "jit/schedule/tiling.hpp"

namespace accy::jit {

Launch schedule_tiling(const Fusion& fusion, const Tiling& tiling, const ScheduleContext& context);

}  // namespace accy::jit
