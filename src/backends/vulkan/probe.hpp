// Finds by experiment what Vulkan does not report.
#pragma once

#include "backends/vulkan/shader_target.hpp"
#include "jit/backend.hpp"

namespace accy::backends::vulkan {

/// `reported` completed with whether `fma` rounds once, any limit on loops, and the bandwidth. It does not use the
/// driver's compiler.
DeviceProfile probe(jit::Driver& driver, const DeviceProfile& reported, const ShaderTarget& target);

}  // namespace accy::backends::vulkan
