// An open Vulkan device, and ownership of the objects made on it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "backends/vulkan/adapter.hpp"
#include "backends/vulkan/api.hpp"
#include "jit/process/exit_latch.hpp"

namespace accy::backends::vulkan {

/// Held around every call of a driver, and taken before any lock, which a fork may have left held.
class DriverAccess {
 public:
  /// False in a forked child, and once the process has begun to exit, when drivers and layers take themselves apart.
  explicit operator bool() const;
  /// Throws `device_unavailable` unless it is true.
  void require() const;

 private:
  jit::ExitLatch<DriverAccess> latch_;
};

struct RequiredAccess : DriverAccess {
  RequiredAccess() { require(); }
};

template <class Handle>
struct Destroyer {
  VkDevice device = VK_NULL_HANDLE;
  void(VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*) = nullptr;

  void operator()(Handle handle) const {
    if (const DriverAccess access; access) destroy(device, handle, nullptr);
  }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

struct Uncount {
  void operator()(std::atomic<std::uint64_t>* count) const { --*count; }
};

/// One of the allocations that a driver allows at a time.
using AllocationPermit = std::unique_ptr<std::atomic<std::uint64_t>, Uncount>;

/// All streams share its one queue, so work starts in the order of its submission. The runtime destroys one only when
/// opening it fails.
class Device : public DeviceApi, public std::enable_shared_from_this<Device> {
 public:
  Device(const Instance& instance, Adapter chosen);
  ~Device();

  const Adapter adapter;

  /// Every pipeline has this one, which holds push constants and nothing else.
  [[nodiscard]] VkPipelineLayout layout() const { return layout_.get(); }

  template <class Info, class Handle>
  Owned<Handle> create(VkResult(VKAPI_PTR* make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       decltype(Destroyer<Handle>::destroy) destroy, const Info& info, const char* action) const {
    Handle made = VK_NULL_HANDLE;
    check(make(handle, &info, nullptr, &made), action);
    return Owned<Handle>(made, {handle, destroy});
  }

  /// Throws `out_of_memory` at the driver's limit, which the driver itself need not check.
  [[nodiscard]] AllocationPermit permit_allocation() const;

  void submit(const VkSubmitInfo& info);

  /// Lets the device's work finish when the process exits. Exit hooks run in reverse order, so this is called after
  /// the driver has compiled something and registered its own.
  void finish_at_exit();

 private:
  struct Closer {
    PFN_vkDestroyDevice destroy;

    void operator()(VkDevice device) const {
      if (const DriverAccess access; access) destroy(device, nullptr);
    }
  };

  static void finish_all();

  std::unique_ptr<VkDevice_T, Closer> owner_{handle, {vkDestroyDevice}};
  Owned<VkPipelineLayout> layout_;
  mutable std::atomic<std::uint64_t> allocations_{0};
  std::mutex queue_mutex_;
  VkQueue queue_ = VK_NULL_HANDLE;
};

}  // namespace accy::backends::vulkan
