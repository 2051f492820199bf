// Loads the code that an earlier run went on to use.
#pragma once

#include "jit/store/digest.hpp"
#include "runtime/device_state.hpp"

namespace accy::detail {

/// Follows the stored successors from a site, nearest first, and loads what each of them ran. Does not throw.
void prefetch_from(DeviceState& device, const jit::Digest& site);

}  // namespace accy::detail
