// Schedules a scan for many groups of threads.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// A schedule that looks back has a ledger, of which only the patience is set.
Launch scan_in_groups(const Stage& stage, const ScheduleContext& context, bool may_look_back);

}  // namespace accy::jit
