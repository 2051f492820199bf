// Choices that a caller may make for a kernel, and what a kernel reports back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace accy {

struct Options {
  bool specialize = true;
  bool reproducible = false;
  bool vendor_libraries = true;
  std::string scan_schedule{};
  std::string row_schedule{};
};

/// What a call spends most of its time on.
enum class Bottleneck : std::uint8_t { launches, memory, arithmetic };

struct Explanation {
  std::size_t launch_count = 0;
  /// Device memory that a call needs beyond its arguments, its results and per-thread scratch.
  std::size_t temporary_bytes = 0;
  std::string text;
  double bytes = 0;       ///< Read and written, each element once in each launch.
  double operations = 0;  ///< In additions: an `exp` counts as the several that it costs.
  double expected_ns = 0;
  Bottleneck bottleneck = Bottleneck::launches;
};

/// Counts for one kernel on one device.
struct KernelStats {
  std::uint64_t launches = 0;
  std::uint64_t compiles = 0;
  std::uint64_t disk_hits = 0;
  std::uint64_t specialized_launches = 0;
  std::uint64_t guard_misses = 0;
  std::uint64_t prefetches = 0;
  std::uint64_t variants = 0;
};

}  // namespace accy
