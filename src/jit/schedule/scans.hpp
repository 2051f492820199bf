// Schedules a stage that holds a scan.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// One launch where each group takes whole rows. Otherwise one that clears a ledger and one that looks back through
/// it, or where that is not safe or not reproducible, those of `split_scan`.
std::vector<Launch> schedule_scan(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries);

std::int64_t tuple_bytes(const Stage& stage);
/// The members of the scanned tuple that are floats, and that the operator just adds.
std::vector<std::size_t> float_sums(const Stage& stage);

inline const Term& scan_of(const Stage& stage) { return stage[stage.find(TermKind::scan)]; }
inline ir::ScanKind kind_of(const Term& scan) { return static_cast<ir::ScanKind>(scan.payload); }

}  // namespace accy::jit
