// Reads properties and features, and enables those that are used.
#include "backends/vulkan/adapter.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "backends/vulkan/compiler.hpp"
#include "backends/vulkan/cooperative_matrix.hpp"
#include "jit/text.hpp"

namespace accy::backends::vulkan {

using detail::bit;
using detail::text;

namespace {

template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = std::exchange(head.pNext, &link);
}

/// The structures point at each other, so they stay where they are.
struct Features {
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR convergence{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR};
  cooperative::Features cooperation;

  explicit Features(const Adapter& adapter) {
    chain(core, v11);
    chain(core, v12);
    for (const std::string_view extension : adapter.extensions) {
      if (extension == VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME) chain(core, subgroups);
      if (extension == VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME) chain(core, atomics);
      if (extension == VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME) chain(core, convergence);
      if (extension == cooperative::extension) chain(core, cooperation);
    }
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  std::vector<std::pair<VkBool32*, const char*>> required() {
    return {{&core.features.shaderInt64, "shaderInt64"},
            {&core.features.shaderInt16, "shaderInt16"},
            {&v12.shaderInt8, "shaderInt8"},
            {&v11.storageBuffer16BitAccess, "storageBuffer16BitAccess"},
            {&v12.storageBuffer8BitAccess, "storageBuffer8BitAccess"},
            {&v12.bufferDeviceAddress, "bufferDeviceAddress"},
            {&v12.timelineSemaphore, "timelineSemaphore"},
            {&v12.vulkanMemoryModel, "vulkanMemoryModel"}};
  }

  /// A feature of the profile holds when all that are listed for it do.
  std::vector<std::pair<VkBool32*, Feature>> optional() {
    return {{&v12.shaderFloat16, Feature::f16},
            {&v12.shaderBufferInt64Atomics, Feature::atomic_i64},
            {&v12.shaderSharedInt64Atomics, Feature::atomic_i64},
            {&atomics.shaderBufferFloat32AtomicAdd, Feature::atomic_add_f32},
            {&atomics.shaderSharedFloat32AtomicAdd, Feature::atomic_add_f32},
            {&atomics.shaderBufferFloat64AtomicAdd, Feature::atomic_add_f64},
            {&atomics.shaderSharedFloat64AtomicAdd, Feature::atomic_add_f64},
            {&cooperation.matrices, Feature::cooperative_matrix},
            {&subgroups.subgroupSizeControl, Feature::subgroup_shuffle},
            {&subgroups.computeFullSubgroups, Feature::subgroup_shuffle}};
  }
};

struct Properties {
  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceMaintenance4Properties buffers{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
};

/// The widths for which a float mode can be set, given which of them must share a setting.
std::uint32_t widths_of(VkShaderFloatControlsIndependence independence, VkBool32 f16, VkBool32 f32, VkBool32 f64) {
  const std::uint32_t widths = 16 * f16 + 32 * f32 + 64 * f64;
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL || widths == 16 + 32 + 64) return widths;
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) return 0;
  return f16 == f64 ? widths : widths & 32U;
}

/// Mesa's drivers share one optimiser, and give its version as their own.
bool is_mesa(const Properties& properties) { return std::string_view(properties.v12.driverInfo).starts_with("Mesa"); }

bool is_mesa_before(std::uint32_t major, const Properties& properties) {
  return is_mesa(properties) && VK_API_VERSION_MAJOR(properties.core.properties.driverVersion) < major;
}

ShaderTarget target_of(const Properties& properties, const Features& features) {
  const VkPhysicalDeviceVulkan12Properties& v12 = properties.v12;
  return {
      .push_words = std::min(properties.core.properties.limits.maxPushConstantsSize / 8, ShaderTarget::most_push_words),
      .special_value_widths =
          widths_of(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL, v12.shaderSignedZeroInfNanPreserveFloat16,
                    v12.shaderSignedZeroInfNanPreserveFloat32, v12.shaderSignedZeroInfNanPreserveFloat64),
      .subnormal_widths = widths_of(v12.denormBehaviorIndependence, v12.shaderDenormPreserveFloat16,
                                    v12.shaderDenormPreserveFloat32, v12.shaderDenormPreserveFloat64),
      .nearest_even_widths = widths_of(v12.roundingModeIndependence, v12.shaderRoundingModeRTEFloat16,
                                       v12.shaderRoundingModeRTEFloat32, v12.shaderRoundingModeRTEFloat64),
      .reconverges = features.convergence.shaderSubgroupUniformControlFlow == VK_TRUE,
      .extends_signs = !is_mesa_before(26, properties),
      .keeps_magnitudes = !is_mesa(properties)};
}

/// Shuffles are offered only where every subgroup can be given one known size.
void read_subgroups(Adapter& adapter, const Properties& properties) {
  DeviceProfile& profile = adapter.profile;
  const VkPhysicalDeviceSubgroupSizeControlProperties& sizes = properties.subgroups;
  const auto offers = [&](VkSubgroupFeatureFlags operation) {
    return (properties.v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
           (properties.v11.subgroupSupportedOperations & operation) != 0;
  };
  const bool varies = sizes.minSubgroupSize != sizes.maxSubgroupSize;
  if (!profile.supports(Feature::subgroup_shuffle) || !offers(VK_SUBGROUP_FEATURE_SHUFFLE_BIT) ||
      (varies && (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0)) {
    profile.feature_bits &= ~bit(Feature::subgroup_shuffle);
    return;
  }
  if (offers(VK_SUBGROUP_FEATURE_BALLOT_BIT)) profile.feature_bits |= bit(Feature::subgroup_ballot);
  if (properties.nvidia.shaderSMCount > 0) profile.feature_bits |= bit(Feature::quick_subgroup_barriers);
  profile.subgroup_size = static_cast<int>(std::clamp(32U, sizes.minSubgroupSize, sizes.maxSubgroupSize));
  adapter.pins_subgroup_size = varies;
  if (varies) {
    profile.limits.threads_per_group = std::min(
        profile.limits.threads_per_group, std::int64_t{sizes.maxComputeWorkgroupSubgroups} * profile.subgroup_size);
  }
}

/// The largest product of f16 matrices that is summed in f32. Its threads must be numbered by subgroup.
void read_fragments(const Instance& instance, Adapter& adapter) {
  DeviceProfile& profile = adapter.profile;
  if (!profile.supports(Feature::cooperative_matrix) || !profile.supports(Feature::f16) ||
      !profile.supports(Feature::subgroup_shuffle)) {
    return;
  }
  const auto list = reinterpret_cast<cooperative::ListProperties>(
      instance.find(instance.handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (list == nullptr) return;
  using enum cooperative::Component;
  const auto suits = [](int extent) { return extent == 8 || extent == 16; };
  FragmentShape& best = profile.fragment;
  for (const cooperative::Properties& offer : enumerate<cooperative::Properties>(list, adapter.handle)) {
    if (offer.left == f16 && offer.right == f16 && offer.addend == f32 && offer.result == f32 &&
        offer.scope == spv::ScopeSubgroup && suits(offer.rows) && suits(offer.columns) && suits(offer.depth) &&
        offer.rows * offer.columns * offer.depth > best.rows * best.columns * best.depth) {
      best = {offer.rows, offer.columns, offer.depth};
    }
  }
}

void read_sizes(Adapter& adapter, const Properties& properties) {
  DeviceProfile& profile = adapter.profile;
  VkDeviceSize memory = 0;
  for (std::uint32_t k = 0; k < adapter.memory.memoryHeapCount; ++k) {
    const VkMemoryHeap& heap = adapter.memory.memoryHeaps[k];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) memory = std::max(memory, heap.size);
  }
  VkDeviceSize allocation = std::min(memory, properties.v11.maxMemoryAllocationSize);
  if (properties.buffers.maxBufferSize > 0) allocation = std::min(allocation, properties.buffers.maxBufferSize);
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  // An allocation may need room to be aligned.
  profile.limits = {
      .threads_per_group = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_bytes = limits.maxComputeSharedMemorySize,
      .allocation_bytes = static_cast<std::int64_t>(allocation) - 256,
      .memory_bytes = static_cast<std::int64_t>(memory)};

  const std::uint32_t units = profile.emulated
                                  ? std::thread::hardware_concurrency()
                                  : properties.nvidia.shaderSMCount + properties.amd.activeComputeUnitCount;
  if (units == 0) return;
  profile.compute_units = static_cast<int>(units);
  if (profile.emulated) return;
  // Vulkan cannot be asked for cache sizes. This share for each unit is that of recent GPUs.
  profile.l2_bytes = 384 << 10;
  profile.last_level_bytes = profile.l2_bytes * units;
}

/// Prefers a family without graphics, whose barriers have less to drain.
bool choose_queue_family(const Instance& instance, Adapter& adapter) {
  const auto families =
      enumerate<VkQueueFamilyProperties>(instance.vkGetPhysicalDeviceQueueFamilyProperties, adapter.handle);
  for (std::uint32_t k = 0; k < families.size(); ++k) {
    if ((families[k].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0 || families[k].timestampValidBits == 0) continue;
    adapter.queue_family = k;
    adapter.timestamp_bits = families[k].timestampValidBits;
    if ((families[k].queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0) break;
  }
  return adapter.timestamp_bits > 0;
}

/// Fills in the adapter from its handle, or names what the device lacks.
std::string_view read(const Instance& instance, Adapter& adapter) {
  instance.vkGetPhysicalDeviceProperties(adapter.handle, &adapter.properties);
  if (adapter.properties.apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
  if (!choose_queue_family(instance, adapter)) return "a compute queue with timestamps";
  instance.vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);

  const auto extensions =
      enumerate<VkExtensionProperties>(instance.vkEnumerateDeviceExtensionProperties, adapter.handle, nullptr);
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(extensions, [&](const auto& extension) { return name == extension.extensionName; });
  };
  for (const char* name : {VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME,
                           VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME}) {
    if (has(name)) adapter.extensions.push_back(name);
  }
  if (has(cooperative::extension) && instance.known_version >= cooperative::first_version) {
    adapter.extensions.push_back(cooperative::extension);
  }
  Features features(adapter);
  instance.vkGetPhysicalDeviceFeatures2(adapter.handle, &features.core);
  for (const auto& [present, name] : features.required()) {
    if (*present == VK_FALSE) return name;
  }

  Properties properties;
  chain(properties.core, properties.v11);
  chain(properties.core, properties.v12);
  if (has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) chain(properties.core, properties.subgroups);
  if (has(VK_KHR_MAINTENANCE_4_EXTENSION_NAME) || adapter.properties.apiVersion >= VK_API_VERSION_1_3)
    chain(properties.core, properties.buffers);
  if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(properties.core, properties.nvidia);
  if (has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(properties.core, properties.amd);
  instance.vkGetPhysicalDeviceProperties2(adapter.handle, &properties.core);

  adapter.target = target_of(properties, features);
  // Without this mode a driver may assume that no value is NaN or infinite.
  const auto keeps_special_values = [&](std::uint32_t width) {
    return (adapter.target.special_value_widths & width) != 0;
  };
  if (!keeps_special_values(32)) return "shaderSignedZeroInfNanPreserveFloat32";
  DeviceProfile& profile = adapter.profile = typical_profile();
  profile.identity = adapter.properties.deviceName;
  profile.driver = text(properties.v12.driverName, ' ', properties.v12.driverInfo);
  profile.emulated = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  if (features.core.features.shaderFloat64 == VK_FALSE || !keeps_special_values(64))
    profile.dtype_bits &= ~bit(DType::f64);

  std::uint64_t absent = 0;
  for (const auto& [present, feature] : features.optional()) {
    (*present == VK_TRUE ? profile.feature_bits : absent) |= bit(feature);
  }
  profile.feature_bits &= ~absent;
  const std::uint32_t widths = profile.supports(DType::f64) ? 32 + 64 : 32;
  if ((adapter.target.subnormal_widths & widths) == widths) profile.feature_bits |= bit(Feature::subnormals);
  read_sizes(adapter, properties);
  read_subgroups(adapter, properties);
  read_fragments(instance, adapter);
  if (profile.fragment.rows == 0) profile.feature_bits &= ~bit(Feature::cooperative_matrix);
  return {};
}

int rank_of(const Adapter& adapter) {
  return adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0 : adapter.profile.emulated ? 2 : 1;
}

}  // namespace

std::vector<Adapter> find_adapters(const Instance& instance) {
  std::vector<Adapter> adapters;
  std::string reasons;
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(instance.vkEnumeratePhysicalDevices, instance.handle)) {
    Adapter adapter{.handle = handle};
    if (const std::string_view lack = read(instance, adapter); !lack.empty()) {
      reasons += text("; ", adapter.properties.deviceName, " lacks ", lack);
    } else {
      const auto place = std::ranges::upper_bound(adapters, rank_of(adapter), {}, rank_of);
      adapters.insert(place, std::move(adapter));
    }
  }
  if (adapters.empty()) detail::fail(ErrorCode::device_unavailable, "vulkan: no usable device", reasons, driver_advice);
  return adapters;
}

VkDevice create_device(const Instance& instance, const Adapter& adapter) {
  Features features(adapter);
  for (const auto& [enabled, name] : features.required()) *enabled = VK_TRUE;
  for (const auto& [enabled, feature] : features.optional()) *enabled = adapter.profile.supports(feature);
  features.core.features.shaderFloat64 = adapter.profile.supports(DType::f64);
  features.convergence.shaderSubgroupUniformControlFlow = adapter.target.reconverges;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<std::uint32_t>(adapter.extensions.size()),
                                .ppEnabledExtensionNames = adapter.extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(instance.vkCreateDevice(adapter.handle, &info, nullptr, &device), "open a device");
  return device;
}

}  // namespace accy::backends::vulkan
