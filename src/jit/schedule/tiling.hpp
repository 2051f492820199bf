// Chooses the stored producers that are cheaper to work out for each tile of the map that reads them.
#pragma once

#include <vector>

#include "jit/schedule/windows.hpp"

namespace accy::jit {

/// A map, and the producers that each of its groups first stages in scratch memory.
struct Tiling {
  struct Member {
    std::size_t stage = 0;   ///< Among those of the fusion.
    std::size_t reader = 0;  ///< The member that reads it.
    Window window{};
    std::array<std::int64_t, 2> halo{};  ///< The rows and columns that it needs beyond a tile's.
  };

  std::vector<Member> members;         ///< The map comes first, and each producer after its reader.
  std::array<std::int64_t, 2> tile{};  ///< The most rows and columns of the map that a group takes.
  std::array<std::int64_t, 2> even{};  ///< Those that it does take, so that the last tile overlaps little.

  /// Of a member's rows in scratch memory.
  [[nodiscard]] std::int64_t pitch(const Member& member) const { return round_up(tile[1] + member.halo[1], 16); }
  [[nodiscard]] std::int64_t elements(const Member& member) const { return (tile[0] + member.halo[0]) * pitch(member); }
};

/// Also takes the memory of those producers out of the fusion's temporaries. No stage is in two tilings.
std::vector<Tiling> choose_tilings(Fusion& fusion, const ScheduleContext& context);

}  // namespace accy::jit
