// Products that a GPU's tiles serve badly: few rows, few columns, or many tiny matrices.
#pragma once

#include <optional>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// The same work, as the skeleton of rows should get it.
struct ThinProduct {
  Stage stage;
  ScheduleContext context;
};

/// Nothing on cores, or if the stage is no product, or one that needs no change.
std::optional<ThinProduct> as_thin_product(const Stage& stage, const ScheduleContext& context);

}  // namespace accy::jit
