// Chooses how many rows a step of a stencil takes, and divides its rows and columns among groups.
//
// The rows of one step are a tile that lives in registers: a producer that was inlined is worked out once for each
// point of the tile and its halo, and each load is made once.
#include "jit/schedule/stencils.hpp"

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/interior.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

/// Shorter rows would leave most lanes, or most of a subgroup, idle.
constexpr std::int64_t shortest_row = 8;
/// For the terms of all rows of a step, before they are shared.
constexpr std::int64_t largest_step = 6000;
constexpr int most_rows = 16;
/// In cycles, as for any other stage on cores.
constexpr double shortest_task = 24'000;

void divide_among_cores(Launch& launch, const Work& work, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  const int lanes = std::max(context.profile.vector_bytes / work.widest_value, 2);
  const std::int64_t rows = schedule.interior->rows;
  const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
  schedule.skeleton = Skeleton::cpu_stencil;
  schedule.lanes = power_above(columns, tuned_or(context.tuning.lanes, lanes, lanes));
  schedule.unroll = rows > 1 ? 1 : power_below(columns / schedule.lanes / 4, std::min(4, 128 / schedule.lanes));

  const int cores = context.profile.compute_units;
  const double most = cores == 1 ? 1 : cores * (context.tuning.waves > 0 ? context.tuning.waves : 4);
  const double tasks = std::clamp((work.bytes() / 16 + work.operations / lanes) / shortest_task, 1.0, most);
  const std::int64_t per_batch =
      divide_up(static_cast<std::int64_t>(tasks), launch.stage.axes[batch_axis].extent.value);
  set_rows_per_group(launch, {round_up(divide_up(launch.stage.axes[row_axis].extent.value, per_batch), rows), false});
  divide_columns(launch, per_batch / schedule.row_blocks.value, 128, context.fit);
}

void divide_among_threads(Launch& launch, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
  const int rows = schedule.interior->rows;
  const int most_threads = power_below(context.profile.limits.threads_per_group, 1024);
  schedule.skeleton = Skeleton::gpu_stencil;
  schedule.threads = tuned_or(context.tuning.threads, most_threads, std::min(256, most_threads));
  const bool has_rows = launch.stage.axes[row_axis].extent.value >= 2 * rows;
  schedule.team = power_above(columns, has_rows ? std::min(schedule.threads, 128) : schedule.threads);
  if (!has_rows) schedule.threads = schedule.team;
  schedule.subgroup = power_below(context.profile.subgroup_size, schedule.team);
  // With one row a thread needs several columns to keep enough loads in flight.
  const bool is_light =
      rows == 1 && !launch.stage.has(TermKind::loop) && std::ssize(launch.stage.terms) * 8 < largest_step;
  schedule.unroll = is_light ? power_below(columns / schedule.team / 4, 4) : 1;
  set_rows_per_group(launch, {schedule.threads / schedule.team * rows});
  set_piece_length(launch, {schedule.team * schedule.unroll});
}

}  // namespace

std::optional<Launch> schedule_stencil(const Stage& stage, const ScheduleContext& context) {
  if (context.fit == Fit::any_layout || stage.columns() != 0 || stage.accumulates() || shifted_axes(stage) == 0)
    return std::nullopt;
  AxisList batch = order_axes(stage, context.fit).rows;
  const auto take_last = [&] {
    AxisList last(batch.end() - (batch.empty() ? 0 : 1), batch.end());
    batch.resize(batch.size() - last.size());
    return last;
  };
  const AxisList columns = take_last();
  const AxisList rows = take_last();
  if (extent_of(stage, columns).value < shortest_row) return std::nullopt;

  const Stage flat = flatten(stage, batch, rows, columns, context.fit);
  const InteriorFinder finder(flat);
  Interior interior = finder.interior();
  const bool on_cores = !context.profile.supports(Feature::workgroups);
  // Loops share nothing between rows.
  const int usual = flat.has(TermKind::loop) ? 1 : !on_cores ? 8 : has_axis(shifted_axes(flat), row_axis) ? 4 : 1;
  interior.rows = power_below(std::min(flat.axes[row_axis].extent.value, largest_step / std::ssize(flat.terms)),
                              tuned_or(context.tuning.unroll, most_rows, usual));

  Launch launch{finder.with_rows(interior.rows), {.interior = interior}};
  on_cores ? divide_among_cores(launch, measure(flat), context) : divide_among_threads(launch, context);
  describe_accesses(launch, context);
  // A vector may start at any column.
  for (Term& term : launch.stage.terms) term.uniform = false;
  return launch;
}

}  // namespace accy::jit
