// What the library keeps for one kernel: its program, its e-graph, and its part on each device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <accy/runtime/call.hpp>

#include "jit/extract/optimizer.hpp"
#include "jit/plan/arguments.hpp"
#include "jit/process/gate.hpp"
#include "jit/store/digest.hpp"
#include "runtime/storage.hpp"

namespace accy::detail {

class DeviceKernel;

/// Held by every entry into the JIT from outside it.
class SlowPath {
 private:
  jit::InsideJit inside_;
  [[maybe_unused]] DeviceState& host_ = host_device();  ///< Opening it checks the settings.
};

class KernelState : public std::enable_shared_from_this<KernelState> {
 public:
  KernelState(const ir::ProgramView& program, const ir::EGraphView& egraph);
  KernelState(const KernelState&) = delete;
  KernelState& operator=(const KernelState&) = delete;
  ~KernelState();

  const jit::Program program;
  const jit::Signature& signature;
  const std::vector<std::uint32_t> shaping_scalars;
  /// Small, and reused once the kernel is gone.
  const std::uint32_t slot;
  /// Never reused.
  const std::uint64_t serial;

  [[nodiscard]] const jit::Digest& digest() const { return digest_; }
  /// Resumes saturation when first asked for.
  const jit::Optimizer& optimizer();
  DeviceKernel& on(DeviceState& device);

 private:
  jit::Digest digest_;
  std::vector<ir::Node> added_;
  std::vector<ir::Membership> members_;
  std::mutex mutex_;
  std::optional<jit::Optimizer> optimizer_;
  std::map<const DeviceState*, std::unique_ptr<DeviceKernel>> devices_;
};

/// The layouts of a call's buffers, checked against their parameters.
jit::Arguments arguments_of(const Call& call);

/// Refuses a call whose buffers and queue are not all on one device.
[[noreturn]] void refuse_devices(const Call& call);

/// The queue that a call runs on. It may open the default device, whose driver may fork, so it comes before a
/// `SlowPath`.
inline QueueState& queue_of(const Call& call) {
  const auto device_of = [](const BufferRef& buffer) {
    return buffer.storage != nullptr ? &buffer.storage->device() : &host_device();
  };
  DeviceState* device = call.queue != nullptr  ? &call.queue->device()
                        : call.buffers.empty() ? &default_device_state()
                                               : device_of(call.buffers[0]);
  for (const BufferRef& buffer : call.buffers) {
    if (device_of(buffer) != device) refuse_devices(call);
  }
  return call.queue != nullptr ? *call.queue : device->current_queue();
}

}  // namespace accy::detail
