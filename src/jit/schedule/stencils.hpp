// Schedules maps that read their neighbours.
#pragma once

#include <optional>

#include "jit/schedule/interior.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {

/// Nothing if the stage is not a map, or reads nothing at an offset from its own point.
std::optional<Launch> schedule_stencil(const Stage& stage, const ScheduleContext& context);

/// What becomes of an innermost axis that is too short for a stencil's columns, such as an image's channels.
enum class ShortAxis : std::uint8_t { refused, as_rows };

/// A map with its two innermost axes as rows and columns. Nothing if its rows are too short for a stencil.
std::optional<Stage> flatten_stencil(const Stage& stage, ShortAxis short_axis = ShortAxis::refused);
/// How many of `rows` rows a step takes. On a GPU that is `usual` where it can be.
int rows_of_step(const Stage& flat, const InteriorFinder& finder, std::int64_t rows, int usual,
                 const ScheduleContext& context);
/// Makes the launch a stencil on cores, whose runs have about this many columns.
void choose_vectors(Launch& launch, const Work& work, std::int64_t columns, const ScheduleContext& context);
void describe_stencil_accesses(Launch& launch, const ScheduleContext& context);

}  // namespace accy::jit
