// Chooses how the groups that share a row learn what precedes their pieces.
#include "jit/schedule/scans.hpp"

#include <algorithm>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/ledger.hpp"
#include "jit/schedule/scan_groups.hpp"
#include "jit/schedule/scan_split.hpp"

namespace accy::jit {
namespace {

/// A shorter piece does not repay the cache lines that pass between cores for it.
constexpr int shortest_shared_piece = 4096;
/// Beside shorter pieces, a cache line for each record would be much of the memory that a scan moves.
constexpr int shortest_piece_with_line = 1024;
/// Some tens of microseconds, after which the core that is waited for has most likely lost its turn to another thread.
constexpr int patience_on_cores = 1 << 15;

/// Look-back groups floats as the timing of a run has it, and a total has nothing to wait for.
bool may_look_back(const Stage& stage, const ScheduleContext& context) {
  const Term& scan = scan_of(stage);
  const bool rounds = std::ranges::any_of(ScanParts(scan).elements, [&](TermId e) { return is_float(stage[e].dtype); });
  const bool may_wait = context.profile.supports(Feature::forward_progress) || !stage.runs_in_place();
  return kind_of(scan) != ir::ScanKind::total && context.fit == Fit::this_layout && context.may_split && may_wait &&
         !(context.reproducible && rounds);
}

/// Cores divide a scan as they would a reduction, but look back over pieces that fit the second-level cache.
Launch scan_on_cores(const Stage& stage, const ScheduleContext& context, bool may_look_back) {
  Launch launch = schedule_for_cores(stage, context);
  Schedule& schedule = launch.schedule;
  schedule.skeleton = Skeleton::cpu_scan;
  schedule.resident = false;
  if (schedule.across) {
    // Columns that lie far apart compete for the same sets of the caches, and for the buffers that gather stores.
    const bool far_apart = launch.stage.axes[row_axis].extent.value * tuple_bytes(stage) >= 1024;
    const int rivals = context.profile.supports(Feature::keen_prefetcher) ? 4 : 2;
    schedule.depth = far_apart && kind_of(scan_of(stage)) != ir::ScanKind::total ? rivals : 8;
    return launch;
  }
  schedule.tile = 0;
  const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
  schedule.compensated = context.fit == Fit::any_layout || columns > longest_plain_sum * schedule.lanes;
  if (schedule.pieces == Size{1} || !may_look_back || !context.profile.supports(Feature::forward_progress)) {
    return launch;
  }
  const int fitting = power_below(context.profile.l2_bytes / 8 / tuple_bytes(stage), 1 << 15);
  schedule.tile = std::max(tuned_or(context.tuning.tile, 1 << 18, fitting), shortest_shared_piece);
  const int length =
      power_below(std::max<std::int64_t>(schedule.piece_length.value, shortest_shared_piece), schedule.tile);
  set_rows_per_group(launch, {1});
  set_piece_length(launch, {length, false});
  schedule.ledger.emplace().patience = stage.runs_in_place() ? 0 : patience_on_cores;
  return launch;
}

/// Of a total, as a record holds it.
std::int64_t record_bits(const Launch& launch) {
  const Stage& stage = launch.stage;
  const auto elements = ScanParts(scan_of(stage)).elements;
  std::int64_t bits = 0;
  for (const TermId element : elements) bits += Ledger::kept_bits(stage[element].dtype, false);
  for (const std::size_t sum : float_sums(stage))
    bits += launch.schedule.compensated ? Ledger::kept_bits(stage[elements[sum]].dtype, true) : 0;
  return bits;
}

}  // namespace

std::int64_t tuple_bytes(const Stage& stage) {
  std::int64_t bytes = 0;
  for (const TermId element : ScanParts(scan_of(stage)).elements) bytes += size_of(stage[element].dtype);
  return bytes;
}

std::vector<std::size_t> float_sums(const Stage& stage) {
  const ScanParts parts(scan_of(stage));
  std::vector<std::size_t> sums;
  for (std::size_t k = 0; k < parts.combined.size(); ++k) {
    const Term& result = stage[parts.combined[k]];
    if (result.kind == TermKind::compute && result.op == ir::Op::add && is_float(result.dtype) &&
        std::minmax(result.operands[0], result.operands[1]) == std::minmax(parts.left[k], parts.right[k])) {
      sums.push_back(k);
    }
  }
  return sums;
}

std::vector<Launch> schedule_scan(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries) {
  const auto on_device = context.profile.supports(Feature::workgroups) ? scan_in_groups : scan_on_cores;
  Launch whole = on_device(stage, context, may_look_back(stage, context));
  whole.schedule.compensated = whole.schedule.compensated && !float_sums(stage).empty();

  if (whole.schedule.ledger) {
    const std::int64_t bits = record_bits(whole);
    const int spacing = whole.schedule.piece_length.value >= shortest_piece_with_line ? Ledger::line_words : 1;
    return with_ledger(std::move(whole), bits, spacing, context, temporaries);
  }
  if (whole.schedule.pieces != Size{1})
    return schedule_split(whole, split_scan(whole, context.fit, temporaries), context, temporaries);
  std::vector<Launch> launches;
  describe_accesses(launches.emplace_back(std::move(whole)), context);
  return launches;
}

}  // namespace accy::jit
