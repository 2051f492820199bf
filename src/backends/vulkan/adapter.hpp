// What a physical device says about itself.
#pragma once

#include <cstdint>
#include <vector>

#include <accy/runtime/profile.hpp>

#include "backends/vulkan/api.hpp"
#include "backends/vulkan/shader_target.hpp"

namespace accy::backends::vulkan {

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  /// Lacks what only running code can show.
  DeviceProfile profile;
  ShaderTarget target;

  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;
  /// Whether pipelines must ask for the profile's subgroup size in order to get it.
  bool pins_subgroup_size = false;
  /// The optional ones that accy uses.
  std::vector<const char*> extensions;
};

/// The devices that can run accy's code, real GPUs first. Throws `device_unavailable` with the reasons if none can.
std::vector<Adapter> find_adapters(const Instance& instance);

/// With one queue, and every feature that the adapter's profile and target rely on.
VkDevice create_device(const Instance& instance, const Adapter& adapter);

}  // namespace accy::backends::vulkan
