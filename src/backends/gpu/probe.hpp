// Measures a GPU through its driver alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "jit/backend.hpp"

namespace accy::backends {

/// Device memory for a probe. The streams that use it must be destroyed first.
class ProbeMemory {
 public:
  ProbeMemory(jit::Driver& driver, std::size_t bytes)
      : address(driver.allocate(bytes)), driver_(driver), bytes_(bytes) {}
  ProbeMemory(const ProbeMemory&) = delete;
  ProbeMemory& operator=(const ProbeMemory&) = delete;
  ~ProbeMemory() {
    if (address) driver_.release(*address, bytes_);
  }

  /// Nothing when the device is out of memory.
  const std::optional<jit::Address> address;

 private:
  jit::Driver& driver_;
  std::size_t bytes_;
};

/// Times a copy that is too large for the caches. Gives 0 when the device has no memory to spare for it.
double measure_bandwidth(jit::Driver& driver, std::int64_t cache_bytes);

}  // namespace accy::backends
