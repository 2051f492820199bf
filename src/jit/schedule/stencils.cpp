// Chooses the rows and columns that a step of a stencil takes, and divides the rest among groups.
//
// The points of one step are a tile that lives in registers: a producer that was inlined is worked out once for each
// point of the tile and its halo, and each load is made once.
#include "jit/schedule/stencils.hpp"

#include <set>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/load_runs.hpp"
#include "jit/schedule/streams.hpp"

namespace accy::jit {
namespace {

/// Shorter rows would leave most lanes, or most of a subgroup, idle.
constexpr std::int64_t shortest_row = 8;
/// A core takes so few channels one at a time, along a strided row that is at least this long.
constexpr std::int64_t most_channels = 3;
constexpr std::int64_t shortest_strided_row = 64;
/// For the terms of all rows of a step, before they are shared.
constexpr std::int64_t largest_step = 6000;
constexpr int most_rows = 16;
constexpr int most_columns = 4;
constexpr int most_planes = 4;

/// Addresses this many bytes apart compete for one set of the first-level cache.
constexpr std::int64_t set_period = 4096;
/// Twice the rows are twice the streams through memory, and must save this many additions in each.
constexpr double worthwhile_saving = 5;

/// What one step does in the interior.
struct StepCost {
  double operations = 0;
  std::int64_t rivals = 0;  ///< Rows that fall in the same set of the cache.
};

/// Results that stream are collected in a buffer, which is no rival of the rows that are read.
StepCost cost_of_step(Stage stage, bool streams) {
  if (stage.stores.back().interior) std::erase_if(stage.stores, [](const Store& store) { return !store.interior; });
  stage = prune(stage);
  std::set<std::pair<std::uint64_t, std::vector<TermId>>> rivals;
  const auto note = [&](std::uint64_t view, TermId position) {
    std::vector<TermId> row;
    for (const auto& [atom, factor] : stage[position].summands) {
      if (has_axis(stage[atom].axes, column_axis)) continue;
      if (factor.value * size_of(stage.views[view].dtype) % set_period != 0) return;
      row.push_back(atom);
    }
    rivals.emplace(view, row);
  };
  StepCost cost;
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load && has_axis(term.axes, column_axis)) note(term.payload, term.operands[0]);
    cost.operations += term.kind == TermKind::load ? 1 : term.kind == TermKind::compute ? info(term.op).cost : 0;
  }
  for (const Store& store : stage.stores) {
    if (!streams) note(store.view, store.position);
  }
  cost.rivals = std::ssize(rivals);
  return cost;
}

bool repays_doubling(int rows, const StepCost& cost, const StepCost& doubled) {
  return (cost.operations - doubled.operations / 2) / rows >= worthwhile_saving;
}

int rows_for_cores(const InteriorFinder& finder, int most, bool streams, const DeviceProfile& profile) {
  int rows = 1;
  for (StepCost cost = cost_of_step(finder.with_rows(1), streams); rows < most; rows *= 2) {
    const StepCost doubled = cost_of_step(finder.with_rows(2 * rows), streams);
    if (!repays_doubling(rows, cost, doubled) || doubled.rivals > profile.l1_bytes / set_period) break;
    cost = doubled;
  }
  return rows;
}

/// The most rows where they share enough, and still leave enough threads to fill the device.
int rows_for_groups(const Stage& flat, const InteriorFinder& finder, int columns, const DeviceProfile& profile) {
  constexpr int usual = most_rows / 2;
  const bool is_large = points_of(flat, ~AxisSet{0}) >= 1.0 * most_rows * threads_per_unit * profile.compute_units;
  // A square step of many arrays would not fit the registers.
  if (columns > 1) return is_large && flat.views.size() <= 4 ? 4 : 2;
  if (!is_large || flat.axes[row_axis].extent.value < most_rows || std::ssize(flat.terms) * most_rows > largest_step)
    return usual;
  const auto cost = [&](int rows) { return cost_of_step(finder.with_rows(rows), true); };
  return repays_doubling(usual, cost(usual), cost(most_rows)) ? most_rows : usual;
}

/// The neighbouring columns that a thread takes.
int columns_for_groups(const Stage& flat, const InteriorFinder& finder, const ScheduleContext& context) {
  const int widest = std::clamp(context.profile.vector_bytes / measure(flat).widest_access, 1, most_columns);
  const int lanes = tuned_or(context.tuning.lanes, widest, widest);
  return std::ssize(flat.terms) * lanes <= largest_step && suits_vectors(finder.with_rows(1), lanes) ? lanes : 1;
}

void divide_among_cores(Launch& launch, const Work& work, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  choose_vectors(launch, work, launch.stage.axes[column_axis].extent.value, context);
  const std::int64_t rows = schedule.interior->rows;
  const double cycles = work.bytes() / bytes_per_cycle + work.operations / schedule.lanes;
  const std::int64_t tasks = count_tasks(cycles, context.profile.compute_units, context.tuning);
  const std::int64_t per_batch = divide_up(tasks, launch.stage.axes[batch_axis].extent.value);
  set_rows_per_group(launch, {round_up(divide_up(launch.stage.axes[row_axis].extent.value, per_batch), rows), false});
  divide_columns(launch, per_batch / schedule.row_blocks.value, 128, context.fit);
  schedule.brief = is_brief(launch, cycles);
}

/// Whether a step, with its copy for the border, needs no more than the 64 registers that a thread then has.
bool fits_half_full_unit(const Stage& stage) {
  const Work work = measure(stage);
  return std::ranges::count(stage.terms, TermKind::load, &Term::kind) <= 128 && work.widest_value <= 4 &&
         work.operations_per_point() <= 256;
}

void divide_among_threads(Launch& launch, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  const std::int64_t columns = launch.stage.axes[column_axis].extent.value / schedule.lanes;
  const int rows = schedule.interior->rows;
  const int most_threads = power_below(context.profile.limits.threads_per_group, 1024);
  schedule.skeleton = Skeleton::gpu_stencil;
  const bool has_rows = launch.stage.axes[row_axis].extent.value >= 2 * rows;
  const bool in_vectors = schedule.lanes > 1;
  const bool limits_registers = !in_vectors && context.profile.supports(Feature::register_limits);
  // A compiler that picks the number of registers by itself picks better for small groups.
  const int usual_threads = has_rows && !limits_registers ? 128 : 256;
  schedule.threads = tuned_or(context.tuning.threads, most_threads, std::min(usual_threads, most_threads));
  schedule.team = power_above(columns, has_rows ? std::min(schedule.threads, in_vectors ? 32 : 128) : schedule.threads);
  if (!has_rows) schedule.threads = schedule.team;
  schedule.subgroup = power_below(context.profile.subgroup_size, schedule.team);
  // With one row a thread needs several columns to keep enough loads in flight.
  const bool is_light =
      rows == 1 && !in_vectors && !launch.stage.has_uneven_loops() && std::ssize(launch.stage.terms) * 8 < largest_step;
  schedule.unroll = is_light ? power_below(columns / schedule.team / 4, 4) : 1;
  if (launch.stage.has(TermKind::loop)) {
    const double rounds = points_of(launch.stage, ~AxisSet{0}) / (threads_per_unit * context.profile.compute_units);
    schedule.unroll = power_below(static_cast<std::int64_t>(rounds), schedule.unroll);
  }
  // A compiler that is left to save registers makes the loads of a step in several batches.
  if (rows > 1 && !in_vectors && schedule.threads >= 128 && fits_half_full_unit(launch.stage))
    schedule.resident_groups = threads_per_unit / 2 / schedule.threads;
  const int teams = schedule.threads / schedule.team;
  // Teams then find each other's planes in the first-level cache. Single elements gain nothing by that.
  if (in_vectors && has_axis(shifted_axes(launch.stage), batch_axis))
    schedule.planes = power_below(launch.stage.axes[batch_axis].extent.value / 4, std::min(teams, most_planes));
  set_rows_per_group(launch, {teams / schedule.planes * rows});
  set_piece_length(launch, {schedule.team * schedule.lanes * schedule.unroll});
}

}  // namespace

std::optional<Stage> flatten_stencil(const Stage& stage, ShortAxis short_axis) {
  AxisList batch = order_axes(stage, Fit::this_layout).rows;
  const auto take_last = [&] {
    AxisList last(batch.end() - (batch.empty() ? 0 : 1), batch.end());
    batch.resize(batch.size() - last.size());
    return last;
  };
  AxisList columns = take_last();
  AxisList rows = take_last();
  if (short_axis == ShortAxis::as_rows && extent_of(stage, columns).value <= most_channels &&
      extent_of(stage, rows).value >= shortest_strided_row) {
    std::swap(rows, columns);
  }
  if (extent_of(stage, columns).value < shortest_row) return std::nullopt;
  return flatten(stage, batch, rows, columns, Fit::this_layout);
}

int rows_of_step(const Stage& flat, const InteriorFinder& finder, std::int64_t rows, int usual,
                 const ScheduleContext& context) {
  const int most = power_below(std::min(rows, largest_step / std::ssize(flat.terms)), most_rows);
  // Loops share nothing between rows.
  if (flat.has(TermKind::loop)) {
    usual = 1;
  } else if (!context.profile.supports(Feature::workgroups)) {
    usual =
        rows_for_cores(finder, std::min(most, 4), should_stream(measure(flat).bytes_written, context), context.profile);
  }
  return tuned_or(context.tuning.unroll, most, std::min(usual, most));
}

void choose_vectors(Launch& launch, const Work& work, std::int64_t columns, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  const int lanes = std::max(context.profile.vector_bytes / work.widest_value, 2);
  schedule.skeleton = Skeleton::cpu_stencil;
  schedule.lanes = power_above(columns, tuned_or(context.tuning.lanes, lanes, lanes));
  // Loops need several vectors in flight. So do short steps, whose loads would otherwise wait for the store just before
  // them when the two arrays have the same offset in a page. Several rows already fill the registers.
  const bool is_short = schedule.interior->rows == 1 && work.operations_per_point() <= 32;
  const int wanted = launch.stage.has(TermKind::loop) || is_short ? 4
                     : schedule.interior->rows > 1                ? 1
                                                   : std::max(cache_line / context.profile.vector_bytes, 2);
  schedule.unroll = power_below(std::min<std::int64_t>(columns / schedule.lanes / 4, wanted), 128 / schedule.lanes);
}

void describe_stencil_accesses(Launch& launch, const ScheduleContext& context) {
  describe_accesses(launch, context);
  // A vector may start at any column.
  for (Term& term : launch.stage.terms) term.uniform = false;
}

std::optional<Launch> schedule_stencil(const Stage& stage, const ScheduleContext& context) {
  if (context.fit == Fit::any_layout || stage.columns() != 0 || stage.accumulates() || shifted_axes(stage) == 0)
    return std::nullopt;
  const bool in_groups = context.profile.supports(Feature::workgroups);
  const std::optional<Stage> flat = flatten_stencil(stage, in_groups ? ShortAxis::refused : ShortAxis::as_rows);
  if (!flat) return std::nullopt;
  const InteriorFinder finder(*flat);
  Interior interior = finder.interior();
  const int columns = in_groups ? columns_for_groups(*flat, finder, context) : 1;
  const int usual = in_groups ? rows_for_groups(*flat, finder, columns, context.profile) : 1;
  const std::int64_t rows =
      std::min(flat->axes[row_axis].extent.value, largest_step / columns / std::ssize(flat->terms));
  interior.rows = rows_of_step(*flat, finder, rows, usual, context);

  Launch launch{finder.with_rows(interior.rows, columns), {.lanes = columns, .interior = interior}};
  if (in_groups) {
    divide_among_threads(launch, context);
  } else {
    divide_among_cores(launch, measure(*flat), context);
  }
  describe_stencil_accesses(launch, context);
  if (columns > 1) launch.schedule.load_runs = find_load_runs(launch.stage, columns);
  return launch;
}

}  // namespace accy::jit
