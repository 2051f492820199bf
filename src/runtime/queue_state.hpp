// A queue as the library sees it: a back end's stream, and the memory that is ordered by it.
#pragma once

#include <memory>
#include <utility>

#include "jit/backend.hpp"
#include "runtime/faults.hpp"
#include "runtime/pool.hpp"

namespace accy::detail {

class DeviceState;

/// Set in the child of a `fork`, where only the CPU works.
inline constinit bool is_forked_child = false;
[[noreturn]] void refuse_after_fork(std::string_view device_name);

/// Never destroyed, so a pointer to one is always safe. One that has lost its last handle serves the next `new_queue`.
class QueueState {
 public:
  QueueState(DeviceState& device, std::unique_ptr<jit::Stream> stream) : device_(device), stream_(std::move(stream)) {}

  [[nodiscard]] DeviceState& device() const { return device_; }
  [[nodiscard]] jit::Stream& stream() const {
    if (is_forked_child) [[unlikely]]
      check_device();
    return *stream_;
  }
  [[nodiscard]] Pool& pool() { return pool_; }
  [[nodiscard]] FaultLog& faults() { return faults_; }

  /// Holds later work back until the work given to `other` so far is done.
  void follow(const QueueState& other) const {
    if (&other != this) stream().wait(*other.stream().mark(false));
  }

 private:
  void check_device() const;

  DeviceState& device_;
  std::unique_ptr<jit::Stream> stream_;
  Pool pool_;
  FaultLog faults_{*this};
};

}  // namespace accy::detail
