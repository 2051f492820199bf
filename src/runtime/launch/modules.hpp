// Loaded code, shared by all kernels on a device that have a blueprint in common.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "jit/pipeline.hpp"
#include "jit/store/digest.hpp"
#include "runtime/device_state.hpp"

namespace accy::detail {

/// Where code came from, the cheapest first.
enum class Origin : std::uint8_t { memory, prefetched, disk, compiler };

class Module {
 public:
  Module(DeviceState& device, const jit::Digest& key) : key(key), device_(device) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  /// The code goes once the device's queues have run the launches given to them so far.
  ~Module();

  const jit::Digest key;

  /// Loads or compiles the code, unless it is there. Other callers wait for the first.
  Origin build(const jit::Blueprint& blueprint, const jit::Attributes& attributes, jit::Dump& dump);
  /// Loads the code ahead of its use, if the disk has it.
  void prefetch();

  [[nodiscard]] const jit::Code& code() const { return *code_; }

 private:
  bool load_from_disk();

  DeviceState& device_;
  std::mutex mutex_;
  std::shared_ptr<const jit::Code> code_;
  bool awaits_first_use_ = false;
};

/// Covers all that can change the code of a blueprint.
jit::Digest module_key(DeviceState& device, const jit::TargetProfile& target, std::string_view blueprint_key);

/// The module for this key, which may not be built yet.
std::shared_ptr<Module> find_module(DeviceState& device, const jit::Digest& key);

}  // namespace accy::detail
