// Fits the loop terms of a stage to a device.
#pragma once

#include <accy/runtime/profile.hpp>

#include "jit/plan/stage.hpp"

namespace accy::jit {

/// Sets how far each loop is unrolled, and the stage's loop limit.
void describe_loops(Stage& stage, const DeviceProfile& profile);

}  // namespace accy::jit
