// Schedules reductions and scans for cores, along their rows or with one row in each lane.
#include <algorithm>
#include <iterator>

#include "jit/kir/lower.hpp"
#include "jit/schedule/core_budget.hpp"
#include "jit/schedule/devices.hpp"

namespace accy::jit {
namespace {

constexpr int most_unrolled_columns = 8;
/// In additions. Dearer work has no room for a copy for each run of memory.
constexpr int dearest_light_step = 32;
/// Wider vectors of narrow elements shift their lanes at a cost that outweighs their width.
constexpr int most_shifted_lanes = 16;
/// Up to so many additions for each point, and so many points that lie together, a scan gains nothing from lanes.
constexpr int dearest_scalar_point = 12;
constexpr int largest_scalar_block = 32;
/// Fewer do not repay the longer code that gathers them.
constexpr int fewest_rows_for_lanes = 1024;
/// A block of rows' running results stays in the first-level cache, unless memory is slower than the second.
constexpr int across_tile_bytes = 16 << 10;
constexpr int streaming_tile_bytes = 64 << 10;
/// In elements. Two sizes keep the variants few.
constexpr int usual_tile_of_rows = 1 << 16;
constexpr int largest_tile_of_rows = 1 << 18;
/// In bytes. The hardware follows a longer run of memory by itself.
constexpr int longest_fetched_run = 4096;
/// In bytes. Cores that write shorter runs side by side take cache lines from each other.
constexpr int shortest_written_run = 512;

class CoreScheduler {
 public:
  CoreScheduler(const Stage& stage, const ScheduleContext& context) : budget_(stage, context) {}

  [[nodiscard]] Launch run() const {
    Launch launch = choose();
    const bool takes_many_runs = has_shy_prefetcher() && context_.fit != Fit::any_layout &&
                                 launch.schedule.compensated && outgrows_cores(work_.bytes(), context_.profile);
    launch.schedule.streams = has_keen_prefetcher() ? 1 : takes_many_runs ? runs_at_a_time : 4;
    launch.schedule.brief = is_brief(launch, budget_.cycles);
    return launch;
  }

 private:
  [[nodiscard]] bool has_keen_prefetcher() const { return context_.profile.supports(Feature::keen_prefetcher); }
  [[nodiscard]] bool has_shy_prefetcher() const { return context_.profile.supports(Feature::shy_prefetcher); }

  Launch choose() const {
    if (context_.fit == Fit::any_layout) return any_layout();
    if (stage_.has(TermKind::scan)) return scan();
    if (order_.columns.empty()) return map_on_cores(budget_);
    if (order_.rows_are_innermost && interleaves_few_rows()) return rows();
    const bool short_rows = extent_of(stage_, order_.columns).value * 2 < budget_.lanes;
    const bool many_rows = extent_of(stage_, order_.rows).value >= budget_.lanes;
    if (!order_.rows_are_innermost && !(short_rows && many_rows) && !ends_outweigh_rows()) {
      Launch along = rows();
      return gathers_long_rows(along) ? across(/*fewest_pieces=*/2) : along;
    }
    return extent_of(stage_, order_.columns).value <= most_unrolled_columns && many_rows ? unrolled_columns()
                                                                                         : across();
  }

  /// Whether the operands lie across rows that are too long for a tile, so that every pass would gather them. Once the
  /// columns are divided, the reductions can run across the rows, and only the map after them has to transpose.
  [[nodiscard]] bool gathers_long_rows(const Launch& along) const {
    const Stage& flat = along.stage;
    if (!context_.may_split || !along.schedule.transposed.empty() ||
        flat.axes[column_axis].extent.value * widest_transposed_block <= largest_tile_of_rows) {
      return false;
    }
    const auto is_gathered = [&](TermId load) {
      return std::abs(flat.factor(flat[load].operands[0], column_axis).value) > kir::widest_shuffled_stride;
    };
    const auto is_whole_array = [](const Term& term) {
      return term.kind == TermKind::load && has_axis(term.axes, row_axis) && has_axis(term.axes, column_axis);
    };
    const std::ptrdiff_t gathered = std::ranges::count_if(transposed_loads(flat), is_gathered);
    return gathered > 0 && gathered == std::ranges::count_if(flat.terms, is_whole_array);
  }

  /// Whether a reduction's rows alternate in memory, and are so few that they would leave most lanes empty. Each row
  /// then picks its elements out of whole vectors, which the next finds in the cache.
  [[nodiscard]] bool interleaves_few_rows() const {
    const std::int64_t rows = stage_.axes[order_.rows.back()].extent.value;
    const std::int64_t columns = extent_of(stage_, order_.columns).value;
    const auto is_close = [&](const Term& term) {
      return term.kind != TermKind::load ||
             std::abs(stage_.factor(term.operands[0], order_.columns.back()).value) <= kir::widest_shuffled_stride;
    };
    return 4 * rows <= budget_.lanes && columns >= 4 * budget_.lanes && work_.bytes_written < work_.points &&
           std::ranges::all_of(stage_.terms, is_close) &&
           !may_be_far(static_cast<double>(rows * columns * work_.widest_access), context_.profile);
  }

  /// Whether the rows are so short that masking their ends and combining their lanes costs more than gathering them.
  [[nodiscard]] bool ends_outweigh_rows() const {
    const std::int64_t columns = extent_of(stage_, order_.columns).value;
    const int lanes = std::min(budget_.lanes, 8);
    if (context_.profile.supports(Feature::masked_vectors) || order_.rows.empty() ||
        stage_.axes[order_.rows.back()].extent.value < fewest_rows_for_lanes) {
      return false;
    }
    return stage_.phase_count() > 1 ? 4 * columns < 7 * lanes : columns < lanes && 2 * columns != lanes;
  }

  Launch any_layout() const {
    const bool is_map = order_.columns.empty() && !stage_.has(TermKind::scan);
    Launch launch{
        flatten(stage_, {}, is_map ? AxisList{} : order_.rows, is_map ? order_.rows : order_.columns, context_.fit),
        {.lanes = std::max(context_.profile.vector_bytes / 8, 2), .compensated = true}};
    budget_.divide_rows(launch, is_map);
    return launch;
  }

  /// Rows that would leave a vector part empty go element by element where that takes less time.
  Launch scan() const {
    const std::int64_t columns = extent_of(stage_, order_.columns).value;
    const bool is_light = work_.operations_per_point() <= dearest_scalar_point;
    if (order_.rows_are_innermost) {
      AxisList batch = order_.rows;
      const std::int64_t run = extent_of(stage_, take_run(stage_, batch, batch.size() - 1)).value;
      if (!is_light || batch.empty() || run >= most_unrolled_columns || run * columns > largest_scalar_block)
        return across();
    }
    Launch launch = rows();
    Schedule& schedule = launch.schedule;
    const bool masks_pay =
        context_.profile.supports(Feature::masked_vectors) && (!is_light || columns > most_unrolled_columns);
    if (schedule.transposed.empty() &&
        (order_.rows_are_innermost || (columns < std::min(schedule.lanes, most_shifted_lanes) && !masks_pay)))
      schedule.lanes = schedule.unroll = 1;
    schedule.lanes = std::min(schedule.lanes, most_shifted_lanes);
    return launch;
  }

  /// Rows that only repeat others come last, and so find their operands in the cache.
  [[nodiscard]] AxisList with_repeats_last() const {
    const auto moves_a_load = [&](std::size_t axis) {
      return std::ranges::any_of(stage_.terms, [&](const Term& term) {
        return term.kind == TermKind::load && has_axis(term.axes, axis) &&
               (stage_.factor(term.operands[0], axis).value != 0 || !stage_.is_affine(term.operands[0]));
      });
    };
    if (stage_.has_column_stores()) return order_.rows;
    AxisList rows;
    std::ranges::copy_if(order_.rows, std::back_inserter(rows), moves_a_load);
    std::ranges::remove_copy_if(order_.rows, std::back_inserter(rows), moves_a_load);
    return rows;
  }

  Launch rows() const {
    Launch launch{flatten(stage_, {}, with_repeats_last(), order_.columns, context_.fit), {}};
    Schedule& schedule = launch.schedule;
    budget_.fit_step(launch, !order_.rows.empty());
    budget_.divide_rows(launch, context_.may_split);
    const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
    schedule.compensated = columns > longest_plain_sum * schedule.lanes * schedule.unroll;

    const bool revisits = launch.stage.phase_count() > 1 || work_.bytes_written >= work_.points;
    const int capacity = power_below(context_.profile.l2_bytes / 4 / work_.widest_value, 1 << 20);
    if (revisits && schedule.pieces == Size{1} && columns <= capacity) {
      schedule.resident = true;
      schedule.tile = capacity;
    }
    if (schedule.pieces == Size{1}) transpose_whole_rows(launch);
    return launch;
  }

  /// Where an operand lies across the rows, each group takes so few of them that they fit a tile.
  void transpose_whole_rows(Launch& launch) const {
    Schedule& schedule = launch.schedule;
    std::vector<TermId> loads = transposed_loads(launch.stage);
    const std::int64_t rows = launch.stage.axes[row_axis].extent.value;
    const std::int64_t pitch = transposed_pitch(launch.stage.axes[column_axis].extent.value);
    const int side = std::min(schedule.lanes, widest_transposed_block);
    if (loads.empty() || side < 4 || rows < side * std::min<std::int64_t>(budget_.tasks, budget_.cores) ||
        side * pitch > largest_tile_of_rows)
      return;
    const std::int64_t cached = context_.profile.l2_bytes / 4 / (std::ssize(loads) * work_.widest_access);
    const std::int64_t fitting =
        std::min({std::min<std::int64_t>(cached, usual_tile_of_rows) / pitch, schedule.rows_per_group.value});
    const std::int64_t height = std::max<std::int64_t>(fitting / side, 1) * side;
    set_rows_per_group(launch, {height, false});
    schedule.transposed = std::move(loads);
    schedule.tile_room = height * pitch <= usual_tile_of_rows ? usual_tile_of_rows : largest_tile_of_rows;
    schedule.prefetch = work_.bytes() > static_cast<double>(context_.profile.l2_bytes);
  }

  /// Removes and gives the rows that the lanes will hold. That is the innermost run, unless it has only a few tiny
  /// rows, which are only read. Lanes then gather from the next run, whose elements are still close together.
  AxisList take_lanes(AxisList& batch) const {
    AxisList inner = take_run(stage_, batch, batch.size() - 1);
    const Size run = extent_of(stage_, inner);
    const bool is_tiny = run.value < 4 && 4 * run.value <= budget_.lanes &&
                         run.value * extent_of(stage_, order_.columns).value <= 2 * budget_.lanes;
    if (run.fixed || !is_tiny || stage_.has_column_stores()) return inner;
    AxisList others = batch;
    AxisList outer = take_run(stage_, others, others.size() - 1);
    const auto is_apart = [&](const Term& term) {
      return term.kind == TermKind::load &&
             std::abs(stage_.factor(term.operands[0], outer.back()).value) * size_of(term.dtype) > 2 * cache_line;
    };
    // Each of the inner rows takes a pass of its own over all the lines.
    if (extent_of(stage_, outer).value < 4 * budget_.lanes ||
        (budget_.outgrows_cores() && std::ranges::any_of(stage_.terms, is_apart)))
      return inner;
    batch = others;
    batch.insert(batch.end(), inner.begin(), inner.end());
    return outer;
  }

  Launch unrolled_columns() const {
    AxisList batch = order_.rows;
    AxisList rows = take_lanes(batch);
    // A vector may span several short runs when its elements can be found by shuffles rather than by gathers.
    if (const Size run = extent_of(stage_, rows); run.fixed && budget_.lanes % run.value == 0) {
      batch.clear();
      rows = order_.rows;
    }
    Launch launch{flatten(stage_, batch, rows, order_.columns, context_.fit),
                  {.skeleton = Skeleton::cpu_across, .across = true, .resident = true}};
    launch.schedule.lanes = power_above(launch.stage.axes[row_axis].extent.value, budget_.lanes);
    const Size columns = launch.stage.axes[column_axis].extent;
    launch.schedule.tile =
        static_cast<int>(columns.fixed || columns.value <= 4 ? columns.value : round_up(columns.value, 2));
    const std::int64_t blocks = divide_up(budget_.tasks, launch.stage.axes[batch_axis].extent.value);
    set_rows_per_group(launch,
                       {round_up(divide_up(launch.stage.axes[row_axis].extent.value, blocks), widest_step), false});
    launch.schedule.prefetch = has_keen_prefetcher() && budget_.outgrows_cores();
    return launch;
  }

  Launch across(std::int64_t fewest_pieces = 1) const {
    AxisList batch = order_.rows;
    AxisList rows = take_run(stage_, batch, batch.size() - 1);
    Launch launch{flatten(stage_, batch, rows, order_.columns, context_.fit),
                  {.skeleton = Skeleton::cpu_across, .across = true}};
    Schedule& schedule = launch.schedule;
    budget_.fit_step(launch, true);
    const std::int64_t batches = launch.stage.axes[batch_axis].extent.value;
    const std::int64_t length = launch.stage.axes[row_axis].extent.value;
    const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
    schedule.compensated = columns > longest_plain_stretch;

    // Long runs stream best, so one pass over many columns is divided by columns. Several passes want a block that
    // stays in the cache between them.
    const bool one_pass = launch.stage.phase_count() == 1 && work_.bytes_written < work_.points;
    const bool streams = one_pass && work_.bytes_read > static_cast<double>(context_.profile.last_level_bytes);
    const int tile_bytes = streams ? streaming_tile_bytes : across_tile_bytes;
    schedule.tile =
        std::max(tuned_or(context_.tuning.tile, 1 << 14, tile_bytes / std::max(work_.widest_value, 4)), widest_step);
    const bool by_columns = fewest_pieces > 1 || (context_.may_split && one_pass && columns >= 64 * budget_.tasks);
    std::int64_t wanted = by_columns ? 1 : divide_up(budget_.tasks, batches);
    if (work_.bytes_written >= work_.points && context_.may_split)
      wanted = std::min(wanted, length * work_.widest_access / shortest_written_run);
    std::int64_t blocks = std::max({divide_up(length, schedule.tile), wanted, std::int64_t{1}});
    if (batches == 1 && blocks > budget_.cores && !by_columns) blocks = round_up(blocks, budget_.cores);
    const int step = std::max(schedule.lanes * schedule.unroll, cache_line / work_.widest_access);
    set_rows_per_group(launch, {round_up(divide_up(length, blocks), step), false});
    const std::int64_t groups = batches * schedule.row_blocks.value;
    if (context_.may_split && (by_columns || groups < budget_.fewest_whole())) {
      divide_columns(launch, std::max(divide_up(budget_.tasks, groups), fewest_pieces), 8, context_.fit);
    }
    const std::int64_t run = std::min(length, schedule.rows_per_group.value) * work_.widest_access;
    const bool is_far = has_keen_prefetcher() ? budget_.outgrows_cores() : may_be_far(work_.bytes(), context_.profile);
    schedule.prefetch = run <= longest_fetched_run && is_far;
    // A keen prefetcher follows each load of the code by itself, so each run gets its own.
    // A shy one also needs requests.
    if (streams && !schedule.prefetch && work_.operations_per_point() <= dearest_light_step) {
      if (has_keen_prefetcher() || has_shy_prefetcher()) schedule.depth = runs_at_a_time;
      schedule.prefetch = has_shy_prefetcher();
    }
    return launch;
  }

  CoreBudget budget_;
  const Stage& stage_ = budget_.stage;
  const ScheduleContext& context_ = budget_.context;
  const Work& work_ = budget_.work;
  const AxisOrder& order_ = budget_.order;
};

}  // namespace

Launch schedule_for_cores(const Stage& stage, const ScheduleContext& context) {
  return CoreScheduler(stage, context).run();
}

}  // namespace accy::jit
