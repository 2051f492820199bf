// The part of VK_KHR_cooperative_matrix that accy uses, declared here because widespread headers predate it.
#pragma once

#include <cstdint>

#include <spirv/unified1/spirv.hpp>

#include "backends/vulkan/api.hpp"

namespace accy::backends::vulkan::cooperative {

inline constexpr const char* extension = "VK_KHR_cooperative_matrix";
inline constexpr std::uint32_t first_version = VK_MAKE_API_VERSION(0, 1, 3, 255);

struct Features {
  std::uint32_t sType = 1000506000;
  void* pNext = nullptr;
  VkBool32 matrices = VK_FALSE;
  VkBool32 robust_access = VK_FALSE;
};

enum class Component : std::uint32_t { f16 = 0, f32 = 1 };

struct Properties {
  std::uint32_t sType = 1000506001;
  void* pNext = nullptr;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  Component left{};
  Component right{};
  Component addend{};
  Component result{};
  VkBool32 saturates = VK_FALSE;
  spv::Scope scope{};
};

using ListProperties = VkResult(VKAPI_PTR*)(VkPhysicalDevice, std::uint32_t* count, Properties*);

inline constexpr const char* shader_extension = "SPV_KHR_cooperative_matrix";
inline constexpr auto capability = static_cast<spv::Capability>(6022);
inline constexpr auto op_type = static_cast<spv::Op>(4456);
inline constexpr auto op_load = static_cast<spv::Op>(4457);
inline constexpr auto op_store = static_cast<spv::Op>(4458);
inline constexpr auto op_multiply_add = static_cast<spv::Op>(4459);

}  // namespace accy::backends::vulkan::cooperative
