// One kernel on one device: the form extracted for it, its compiled variants and its counters.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "jit/lru.hpp"
#include "runtime/launch/kernel_state.hpp"
#include "runtime/launch/modules.hpp"
#include "runtime/launch/options.hpp"

namespace accy::detail {

/// A count that one thread raises and any may read, so raising it needs no atomic step.
class OwnCounter {
 public:
  void raise() { value_.store(read() + 1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t read() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

/// What one thread has counted.
struct alignas(jit::cache_line) ThreadCounters {
  OwnCounter launches;
};

/// The code for each step of a plan.
struct Variant {
  std::vector<std::shared_ptr<Module>> modules;
};

/// What a kernel is extracted as for one profile, once that profile has been found able to run it.
struct Form {
  Form(KernelState& kernel, const jit::Compiler& compiler);

  [[nodiscard]] jit::Attributes attributes(const CheckedOptions& options) const;
  [[nodiscard]] jit::Plan plan(const jit::Arguments& arguments, const CheckedOptions& options, jit::Dump& dump,
                               std::string* account = nullptr) const;

  const jit::Program& written;
  const DeviceProfile& profile;
  jit::Extraction extraction;
  jit::TargetProfile target;
};

class DeviceKernel {
 public:
  DeviceKernel(KernelState& kernel, DeviceState& device) : kernel_(kernel), device_(device) {}

  const Form& form();
  /// Waits for the compiler if it must.
  std::shared_ptr<const Variant> variant(const jit::Plan& plan, const jit::Arguments& arguments,
                                         const CheckedOptions& options);

  std::shared_ptr<ThreadCounters> new_counters();
  KernelStats stats();

 private:
  KernelState& kernel_;
  DeviceState& device_;

  std::mutex mutex_;
  std::optional<Form> form_;
  jit::Lru<std::shared_ptr<const Variant>> variants_{64};
  std::vector<std::shared_ptr<ThreadCounters>> counters_;
  KernelStats totals_;  ///< Without what the threads in `counters_` have counted.
};

}  // namespace accy::detail
