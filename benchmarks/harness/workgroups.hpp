// The sizes that every side of the workgroup kernels uses.
#pragma once

#include <cstdint>

namespace bench {

inline constexpr int group_threads = 256;
inline constexpr int tile_side = 32;
inline constexpr int tile_rows = group_threads / tile_side;
/// The elements that one group takes. `workloads.py` has the second too.
inline constexpr int histogram_share = 16384;
inline constexpr int sum_share = 4096;

inline unsigned shares(std::int64_t count, int share) { return static_cast<unsigned>((count + share - 1) / share); }

}  // namespace bench
