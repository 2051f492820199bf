// Schedules maps for cores: in the order of the result, or in blocks or tiles where an operand lies across it.
#include <algorithm>
#include <cstdlib>

#include "jit/schedule/core_budget.hpp"
#include "jit/schedule/devices.hpp"

namespace accy::jit {
namespace {

/// Of a map whose operand has several rows in each cache line, but does not go through a tile.
constexpr int block_rows = 64;
constexpr int block_columns = 1024;
constexpr int most_gathered_rows = 24;
/// For each element of a gather that is not quick, and to start on one short run.
constexpr double slow_gather_cycles = 6;
constexpr double run_cycles = 6;

/// Vectors that span several short runs gather some operands, but fill their lanes.
bool spans_runs(const CoreBudget& budget, Size run) {
  if (run.value * 2 > budget.lanes) return false;
  const DeviceProfile& profile = budget.context.profile;
  if (run.fixed || profile.supports(Feature::quick_gathers) || !profile.supports(Feature::masked_vectors)) return true;
  const double operations = budget.work.operations_per_point();
  return slow_gather_cycles + operations / budget.lanes < (run_cycles + operations) / static_cast<double>(run.value);
}

Launch map(const CoreBudget& budget) {
  AxisList rows = budget.order.rows;
  AxisList columns = take_run(budget.stage, rows, rows.size() - 1);
  if (spans_runs(budget, extent_of(budget.stage, columns))) {
    rows.clear();
    columns = budget.order.rows;
  }
  Launch launch{flatten(budget.stage, {}, rows, columns, budget.context.fit), {}};
  budget.fit_step(launch, !rows.empty());
  budget.divide_rows(launch, true);
  return launch;
}

/// A group takes some rows over so few columns that each finds the lines that the last one left in the cache.
Launch blocks(const CoreBudget& budget, const Transposition& axes) {
  Launch launch{flatten(budget.stage, axes.batch, axes.rows, axes.columns, budget.context.fit), {}};
  budget.fit_step(launch, true);
  const std::int64_t rows = launch.stage.axes[row_axis].extent.value;
  const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
  const std::int64_t wanted = divide_up(budget.tasks, launch.stage.axes[batch_axis].extent.value);
  const std::int64_t down = divide_up(rows, block_rows);
  set_rows_per_group(launch, {divide_up(rows, down), false});
  divide_columns(launch, std::max(divide_up(columns, block_columns), divide_up(wanted, down)), widest_step,
                 budget.context.fit);
  return launch;
}

Launch tiles(const CoreBudget& budget, const Transposition& axes) {
  Launch launch{flatten(budget.stage, axes.batch, axes.rows, axes.columns, budget.context.fit), {}};
  Schedule& schedule = launch.schedule;
  schedule.transposed = transposed_loads(launch.stage);
  budget.fit_step(launch, true);
  const auto point_bytes = static_cast<std::int64_t>(schedule.transposed.size()) * budget.work.widest_access;
  int tile = 256;
  while (tile > widest_step && (tile * tile * point_bytes * 4 > budget.context.profile.l2_bytes ||
                                budget.work.points < 4.0 * tile * tile * budget.cores)) {
    tile /= 2;
  }
  schedule.tile = std::max(tuned_or(budget.context.tuning.tile, 512, tile), schedule.lanes * schedule.unroll);
  schedule.tile_room = transposed_pitch(schedule.tile) * schedule.tile;
  // Cores whose tiles lie side by side share a cache line in each row, which tells once nothing waits for memory.
  const std::int64_t rows = launch.stage.axes[batch_axis].extent.value * launch.stage.axes[row_axis].extent.value;
  const bool is_cached = budget.work.bytes() < static_cast<double>(budget.context.profile.l2_bytes) * budget.cores / 2;
  const int height = std::max(power_below(rows / budget.tasks, schedule.tile), cache_line / budget.work.widest_access);
  set_rows_per_group(launch, {is_cached ? std::min(height, schedule.tile) : schedule.tile});
  set_piece_length(launch, {schedule.tile});
  schedule.prefetch = budget.work.bytes() > static_cast<double>(budget.context.profile.l2_bytes);
  return launch;
}

/// Whether the operands come from memory, in many matrices so low that a few of their lines hold a step's elements.
/// Gathering those keeps every run of memory going, which tiles would break off.
bool streams_better_whole(const CoreBudget& budget, const Launch& tiled) {
  const Stage& flat = tiled.stage;
  const auto is_low = [&](TermId load) {
    return size_of(flat[load].dtype) >= 4 &&
           std::abs(flat.factor(flat[load].operands[0], column_axis).value) <= most_gathered_rows;
  };
  return budget.outgrows_cores() && flat.axes[batch_axis].extent.value > 1 &&
         flat.axes[column_axis].extent.value > 2 * budget.lanes &&
         std::ranges::all_of(tiled.schedule.transposed, is_low);
}

}  // namespace

Launch map_on_cores(const CoreBudget& budget) {
  if (const auto transposition = find_transposition(budget.stage, budget.order.rows)) {
    if (Launch tiled = tiles(budget, *transposition); !streams_better_whole(budget, tiled)) return tiled;
  }
  const auto crossing = find_crossing(budget.stage, budget.order.rows);
  return crossing ? blocks(budget, *crossing) : map(budget);
}

}  // namespace accy::jit
