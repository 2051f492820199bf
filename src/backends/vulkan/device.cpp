// The device's queue, and the end of its life with the process.
#include "backends/vulkan/device.hpp"

#include <set>
#include <utility>

#include "backends/gpu/fork.hpp"
#include "backends/vulkan/flusher.hpp"
#include "jit/process/exit.hpp"
#include "jit/text.hpp"

namespace accy::backends::vulkan {
namespace {

constinit std::mutex open_devices_mutex;

std::set<Device*>& open_devices() {
  static auto& devices = *new std::set<Device*>;
  return devices;
}

}  // namespace

DriverAccess::operator bool() const { return !in_forked_child() && !latch_.is_closed(); }

void DriverAccess::require() const {
  if (*this) return;
  refuse_forked_child("vulkan");
  detail::fail(ErrorCode::device_unavailable, "vulkan: the process is exiting");
}

Device::Device(const Instance& instance, Adapter chosen)
    : DeviceApi{instance.vkGetDeviceProcAddr, create_device(instance, chosen)}, adapter(std::move(chosen)) {
  vkGetDeviceQueue(handle, adapter.queue_family, 0, &queue_);
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, 8 * adapter.target.push_words};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  layout_ = create(vkCreatePipelineLayout, vkDestroyPipelineLayout, info, "create a pipeline layout");
}

Device::~Device() {
  if (in_forked_child()) return;
  const std::scoped_lock lock(open_devices_mutex);
  open_devices().erase(this);
}

AllocationPermit Device::permit_allocation() const {
  AllocationPermit permit(&allocations_);
  if (const std::uint32_t most = adapter.properties.limits.maxMemoryAllocationCount; ++allocations_ > most) {
    detail::fail(ErrorCode::out_of_memory, "vulkan: ", adapter.profile.identity, " allows only ", most, " allocations");
  }
  return permit;
}

void Device::submit(const VkSubmitInfo& info) {
  const RequiredAccess access;
  const std::scoped_lock lock(queue_mutex_);
  check(vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "submit work");
}

void Device::finish_at_exit() {
  const std::scoped_lock lock(open_devices_mutex);
  open_devices().insert(this);
  if (!jit::at_exit(finish_all)) detail::fail(ErrorCode::out_of_memory, "no memory is left for an exit hook");
}

void Device::finish_all() {
  if (!DriverAccess()) return;
  Flusher::instance().stop();
  jit::ExitLatch<DriverAccess>::close();
  const std::scoped_lock all(open_devices_mutex);
  for (Device* device : open_devices()) {
    const std::scoped_lock lock(device->queue_mutex_);
    // Nobody is left to hear of a failure.
    static_cast<void>(device->vkQueueWaitIdle(device->queue_));
  }
}

}  // namespace accy::backends::vulkan
