// Gives a launch the memory through which its groups pass on their results.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Completes the ledger of a launch, with `bits` in each record, and gives all that runs: what clears the ledger, and
/// then the launch itself. Records start at multiples of `spacing` words.
std::vector<Launch> with_ledger(Launch launch, std::int64_t bits, int spacing, const ScheduleContext& context,
                                Temporaries& temporaries);

}  // namespace accy::jit
