// Products that a GPU's tiles serve badly: few rows, few columns, or many tiny matrices.
#pragma once

#include <optional>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// The same work as a stage in which one point has the sums of several rows, so that the skeleton of rows loads each
/// element of the other factor once for all of them. Nothing if the stage is no such product.
std::optional<Stage> with_rows_together(const Stage& stage, const ScheduleContext& context);

}  // namespace accy::jit
