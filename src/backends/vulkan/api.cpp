// Creates the Vulkan instance, and turns results into errors.
#include "backends/vulkan/api.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "backends/gpu/fork.hpp"
#include "backends/shared_library.hpp"
#include "jit/settings.hpp"
#include "jit/text.hpp"

namespace accy::backends::vulkan {

using detail::fail;

namespace {

VKAPI_ATTR VkBool32 VKAPI_CALL abort_on_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                                VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                                                const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  // An exception could not cross the driver's frames.
  std::fputs(detail::text("accy: Vulkan validation: ", data->pMessage, '\n').c_str(), stderr);
  std::abort();
}

void listen_to_validation(PFN_vkGetInstanceProcAddr find, VkInstance handle) {
  const ACCY_VULKAN_FUNCTION(vkCreateDebugUtilsMessengerEXT);
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = abort_on_message};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check(vkCreateDebugUtilsMessengerEXT(handle, &info, nullptr, &messenger), "listen to the validation layer");
}

}  // namespace

void check(VkResult result, const char* action) {
  if (result >= VK_SUCCESS) return;
  const auto raise = [&](ErrorCode code, std::string_view reason) {
    fail(code, "vulkan: could not ", action, ": ", reason, " (", static_cast<int>(result), ')');
  };
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED:
    case VK_ERROR_TOO_MANY_OBJECTS: return raise(ErrorCode::out_of_memory, "out of memory");
    case VK_ERROR_DEVICE_LOST: return raise(ErrorCode::device_lost, "the device was lost");
    case VK_ERROR_INITIALIZATION_FAILED:
    case VK_ERROR_INCOMPATIBLE_DRIVER:
    case VK_ERROR_EXTENSION_NOT_PRESENT:
    case VK_ERROR_FEATURE_NOT_PRESENT:
      return raise(ErrorCode::device_unavailable, detail::text("no working driver", driver_advice));
    case VK_ERROR_LAYER_NOT_PRESENT:
      return raise(ErrorCode::invalid_argument, "ACCY_VULKAN_VALIDATION is set, so install vulkan-validationlayers");
    default: return raise(ErrorCode::internal, "the driver failed");
  }
}

Instance open_instance(const std::string& loader) {
  const SharedLibrary library(loader);
  if (!library) {
    fail(ErrorCode::device_unavailable, "vulkan: no loader (", library.failure(), "); install libvulkan1 and a driver");
  }
  watch_for_fork();
  const PFN_vkGetInstanceProcAddr find = library["vkGetInstanceProcAddr"];
  VkInstance handle = VK_NULL_HANDLE;
  const ACCY_VULKAN_FUNCTION(vkCreateInstance);
  const ACCY_VULKAN_FUNCTION(vkEnumerateInstanceLayerProperties);

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "accy", .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};

  const bool validate = is_on(jit::Variable::vulkan_validation);
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const char* const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const VkValidationFeatureEnableEXT hazards = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                         .enabledValidationFeatureCount = 1,
                                         .pEnabledValidationFeatures = &hazards};
  if (validate) {
    info.pNext = &features;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    info.enabledExtensionCount = std::size(extensions);
    info.ppEnabledExtensionNames = extensions;
  }
  check(vkCreateInstance(&info, nullptr, &handle), "start");
  if (!validate) return {find, handle};
  listen_to_validation(find, handle);
  const auto layers = enumerate<VkLayerProperties>(vkEnumerateInstanceLayerProperties);
  const auto found = std::ranges::find(layers, std::string_view(layer), &VkLayerProperties::layerName);
  return {find, handle, found != layers.end() ? found->specVersion : 0};
}

}  // namespace accy::backends::vulkan
