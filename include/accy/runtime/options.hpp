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

struct Explanation {
  std::size_t launch_count = 0;
  /// Device memory that a call needs beyond its arguments, its results and per-thread scratch.
  std::size_t temporary_bytes = 0;
  std::string text;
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
