// Schedules a stage whose store accumulates.
#pragma once

#include "jit/schedule/sequence.hpp"

namespace accy::jit {

/// Whether the columns of each row go to consecutive elements, and are all in range or all out of it.
bool scatters_whole_rows(const Stage& flat);

std::vector<Launch> schedule_scatter(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries);

/// Completes the schedule of a flattened stage whose rows and columns are divided already, for `Route::slices`.
void scatter_into_slices(Launch& launch, const ScheduleContext& context);

/// Adds floats on a GPU without atomics, in an order that follows from their positions alone. `flat` is one row.
void scatter_in_order(const Stage& flat, Sequence& sequence);

}  // namespace accy::jit
