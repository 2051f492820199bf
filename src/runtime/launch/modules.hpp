// Loaded code, shared by all kernels on a device that have a blueprint in common.
#pragma once

#include <memory>
#include <mutex>

#include "jit/pipeline.hpp"
#include "runtime/device_state.hpp"

namespace accy::detail {

class Module {
 public:
  explicit Module(DeviceState& device) : device_(device) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  /// The code goes once the device's queues have run the launches given to them so far.
  ~Module();

  /// Compiles and loads the code, unless it is there. Other callers wait for the first.
  void build(const jit::Blueprint& blueprint, const jit::Attributes& attributes, jit::Dump& dump);
  [[nodiscard]] const jit::Code& code() const { return *code_; }

 private:
  DeviceState& device_;
  std::mutex mutex_;
  std::shared_ptr<const jit::Code> code_;
};

/// The module for this key, which may not be built yet.
std::shared_ptr<Module> find_module(DeviceState& device, const std::string& key);

}  // namespace accy::detail
