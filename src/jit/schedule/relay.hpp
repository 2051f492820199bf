// Takes rows that are too long for a group's registers through their reductions and their stores in one launch, so that
// the second read of a row finds it in the cache.
//
// Each group reduces a piece and publishes the results. It then makes the stores of the piece that lies `lag` groups
// earlier, from the results of all pieces of that row. So it waits only for groups that started before it.
#pragma once

#include <optional>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// The reductions of a relay that run over the pieces, or the others, in an order in which they can be worked out.
std::vector<TermId> relay_reductions(const Stage& stage, bool of_pieces);

/// Nothing unless that saves a pass over memory. `whole` is the row pipeline that would run otherwise, as it does where
/// the tuning has `waves`.
std::optional<std::vector<Launch>> schedule_relay(const Launch& whole, const ScheduleContext& context,
                                                  Temporaries& temporaries);

}  // namespace accy::jit
