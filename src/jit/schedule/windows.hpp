// Finds the window through which one map reads the temporary that another fills, and moves both onto a tile.
#pragma once

#include <array>
#include <optional>

#include "jit/plan/intervals.hpp"
#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// For rows and for columns: how far from the reader's own point its reads may lie.
using Window = std::array<Interval, 2>;

/// Both stages have the four axes of a scheduled stage. Nothing if the reads are not all at rows and columns of the
/// reader's own batch.
std::optional<Window> find_window(const Stage& reader, const Stage& producer);

/// The stage with its accesses to what `producer` stores made at row * `pitch` + column of the view `tile`.
Stage move_to_tile(const Stage& stage, const Stage& producer, const View& tile, std::int64_t pitch);

}  // namespace accy::jit
