// Schedules matrix products for CPUs.
#pragma once

#include <optional>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Nothing on a GPU, or if the stage is no product, or one that the skeletons of rows serve better.
std::optional<std::vector<Launch>> schedule_product_for_cores(const Stage& stage, const ScheduleContext& context,
                                                              Temporaries& temporaries);

}  // namespace accy::jit
