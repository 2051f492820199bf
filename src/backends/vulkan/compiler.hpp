// Compiles kernel IR to validated SPIR-V.
#pragma once

#include <memory>

#include "backends/vulkan/shader_target.hpp"
#include "jit/backend.hpp"

namespace accy::backends::vulkan {

/// What nearly every device offers. It assumes no subgroup size, and so has no shuffles.
DeviceProfile typical_profile();

std::unique_ptr<jit::Compiler> make_compiler(DeviceProfile profile, const ShaderTarget& target);

}  // namespace accy::backends::vulkan
