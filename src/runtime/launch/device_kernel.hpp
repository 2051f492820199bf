// One kernel on one device: its generic form, its compiled variants, its sites and its counters.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "jit/lru.hpp"
#include "runtime/launch/form.hpp"
#include "runtime/launch/modules.hpp"

namespace accy::detail {

class Site;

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
  OwnCounter specialized_launches;
  OwnCounter guard_misses;
};

inline constexpr const char* generated_source = "generated";

/// The code for each step of a plan. Whoever holds it may run it, whether or not it has been evicted.
struct Variant {
  std::string key;  ///< Of the plan.
  std::vector<std::shared_ptr<Module>> modules;
  std::string source = generated_source;  ///< Or the name of a vendor's library.
  std::uint64_t revision = 0;             ///< Changes with anything that can change the code, and not with names.
};

/// Of the variant that serves this plan.
std::uint64_t revision_of(DeviceState& device, const jit::TargetProfile& target, const jit::Plan& plan);

class DeviceKernel {
 public:
  DeviceKernel(KernelState& kernel, DeviceState& device) : kernel(kernel), device(device) {}

  KernelState& kernel;
  DeviceState& device;

  const Form& form();

  /// Null unless it is built already.
  std::shared_ptr<const Variant> find_variant(const jit::Plan& plan);
  /// Waits for the compiler if it must. `reason` is for the log.
  std::shared_ptr<const Variant> variant(const Recipe& recipe, const jit::Plan& plan, std::string_view reason);
  /// The variant for any layout, once `prepare` has built it. It is never evicted.
  std::shared_ptr<const Variant> stand_in();
  void build_stand_in(const jit::Arguments& arguments);
  /// What the next compilation is expected to take.
  double compile_ns();

  /// `plan` is the generic one under the default schedule.
  std::shared_ptr<Site> site(const Recipe& recipe, const jit::Plan& plan);

  /// How log lines begin.
  [[nodiscard]] std::string label() const;
  std::shared_ptr<ThreadCounters> new_counters();
  void count_prefetch();
  KernelStats stats();

 private:
  static constexpr std::size_t most_variants = 64;
  static constexpr std::size_t most_sites = 256;

  std::mutex mutex_;  ///< Never held while a compiler runs.
  std::optional<Form> form_;
  jit::Lru<std::shared_ptr<const Variant>> variants_{most_variants};
  std::shared_ptr<const Variant> stand_in_;
  jit::Lru<std::shared_ptr<Site>> sites_{most_sites};
  std::optional<double> compile_ns_;
  std::vector<std::shared_ptr<ThreadCounters>> counters_;
  KernelStats totals_;  ///< Without what the threads in `counters_` have counted.
};

}  // namespace accy::detail
