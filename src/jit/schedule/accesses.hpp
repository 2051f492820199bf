// Works out, for the vectors that a schedule uses, what may be assumed of each load and store.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Sets alignments, uniform quotients, read-only views, streaming stores, early loads and the width of positions.
void describe_accesses(Launch& launch, const ScheduleContext& context);

/// Whether a term is a quotient of the position along the axis.
bool divides_axis(const Stage& stage, const Term& term, std::size_t axis);

/// The widest vector, up to `lanes`, within which no quotient of the axis changes.
int lanes_within_quotients(const Stage& stage, std::size_t axis, int lanes);

/// Whether a load is contiguous along the columns, and does not step from row to row.
bool is_run(const Stage& stage, const Term& load);
/// Of `run` columns of such a load, and 0 for any other.
int run_alignment(const Stage& stage, const Term& load, int run);

}  // namespace accy::jit
