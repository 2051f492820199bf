// Finds devices, and names one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <accy/export.hpp>
#include <accy/runtime/profile.hpp>

namespace accy {

class Device;
class Queue;

namespace detail {
class DeviceState;
inline DeviceState& state_of(const Device& device);
}  // namespace detail

/// A handle to an open device, which stays open as long as the process lasts.
class ACCY_EXPORT Device {
 public:
  /// For accy's own use.
  explicit Device(detail::DeviceState& state) : state_(&state) {}

  /// What `accy::device` takes.
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] Backend backend() const { return profile().backend; }
  [[nodiscard]] const DeviceProfile& profile() const;

  /// Where work goes outside any `QueueScope`.
  [[nodiscard]] Queue default_queue() const;
  [[nodiscard]] Queue new_queue() const;
  /// Waits for all work given so far, on every queue.
  void synchronize() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend detail::DeviceState& detail::state_of(const Device& device);

  detail::DeviceState* state_;
};

inline detail::DeviceState& detail::state_of(const Device& device) { return *device.state_; }

/// Opens every usable device. The CPU comes first.
ACCY_EXPORT std::vector<Device> devices();

/// Opens just that device: `cpu`, `cuda`, `cuda:1`, `vulkan` and so on. If it is missing, the error says why.
ACCY_EXPORT Device device(std::string_view name);

/// The device that `ACCY_DEVICE` names, else the first GPU that is not emulated, else the CPU.
ACCY_EXPORT Device default_device();

}  // namespace accy
