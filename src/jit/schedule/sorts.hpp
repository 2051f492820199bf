// Schedules a stage that holds a sort.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// The keys that a thread of a GPU's sorting network holds at once.
inline constexpr int network_keys = 8;

/// In the launch of a network, the second operand of the `sort` term is an unsigned integer that follows from the key
/// alone, and that rises in the wanted order.
std::vector<Launch> schedule_sort(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries);

/// Whether a stage reads the places that its sorted keys come from.
bool reads_places(const Stage& stage);

}  // namespace accy::jit
