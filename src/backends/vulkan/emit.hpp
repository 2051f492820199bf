// Translates lowered kernel IR to a SPIR-V compute shader for Vulkan 1.2.
#pragma once

#include <vector>

#include <accy/runtime/profile.hpp>

#include "backends/vulkan/module.hpp"
#include "backends/vulkan/shader_target.hpp"
#include "jit/kir/kernel.hpp"

namespace accy::backends::vulkan {

/// The entry point has the kernel's name.
std::vector<Word> emit(const kir::Kernel& kernel, const ShaderTarget& target, const DeviceProfile& profile);

}  // namespace accy::backends::vulkan
