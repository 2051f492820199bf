// Schedules for CPUs: how many tasks a stage is worth, and how wide and how far ahead its loops run.
#include "jit/kir/lower.hpp"
#include "jit/schedule/accesses.hpp"
#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

constexpr int widest_step = 128;
/// A step that costs up to this takes four vectors, whose chains of operations overlap. A dearer one takes two, which
/// compiles sooner.
constexpr int dearest_unrolled = 256;
/// The same where the cost is spread over several passes, and vectors are as wide as a cache line.
constexpr int dearest_light_step = 32;
constexpr int most_unrolled_columns = 8;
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
/// Of a map whose operand has several rows in each cache line, but does not go through a tile.
constexpr int block_rows = 64;
constexpr int block_columns = 1024;
/// For each element of a gather that is not quick, and to start on one short run.
constexpr double slow_gather_cycles = 6;
constexpr double run_cycles = 6;
/// Cores that scatter write parts of the same cache lines.
constexpr double scattering_cost = 1.5;

class CoreScheduler {
 public:
  CoreScheduler(const Stage& stage, const ScheduleContext& context)
      : stage_(stage),
        context_(context),
        tuning_(context.tuning),
        work_(measure(stage)),
        order_(order_axes(stage, context.fit, scattering_cost)) {
    const int lanes = std::max(context.profile.vector_bytes / work_.widest_value, 2);
    lanes_ = tuned_or(tuning_.lanes, lanes, lanes);
    // The steps of a loop wait for each other, so it needs more vectors in flight than its cost suggests.
    const double cost = stage.has(TermKind::loop) && !stage.has(TermKind::bounded) ? 0 : work_.operations_per_point();
    const bool overlaps = stage.phase_count() > 1 && context.profile.vector_bytes >= cache_line;
    const int cheap = overlaps ? dearest_light_step : dearest_unrolled;
    unroll_ = tuned_or(tuning_.unroll, widest_step / lanes_, std::min(cost <= cheap ? 4 : 2, widest_step / lanes_));
    cores_ = cores_to_plan_for(context);
    cycles_ = work_.bytes() / bytes_per_cycle + work_.operations / lanes;
    tasks_ = count_tasks(cycles_, cores_, tuning_, stage.has_uneven_loops());
  }

  Launch run() {
    Launch launch = choose();
    launch.schedule.streams = has_keen_prefetcher() ? 1 : 4;
    launch.schedule.brief = is_brief(launch, cycles_);
    return launch;
  }

 private:
  [[nodiscard]] bool has_keen_prefetcher() const { return context_.profile.supports(Feature::keen_prefetcher); }
  /// Whether the operands are too large to stay in the second-level caches, which hold other things too.
  [[nodiscard]] bool outgrows_cores() const {
    return work_.bytes() > 0.75 * static_cast<double>(context_.profile.l2_bytes) * context_.profile.compute_units;
  }

  Launch choose() const {
    if (context_.fit == Fit::any_layout) return any_layout();
    if (stage_.has(TermKind::scan)) return order_.rows_are_innermost ? across() : rows();
    if (order_.columns.empty()) {
      const auto transposition = find_transposition(stage_, order_.rows);
      if (transposition) return tiles(*transposition);
      const auto crossing = find_crossing(stage_, order_.rows);
      return crossing ? blocks(*crossing) : map();
    }
    if (order_.rows_are_innermost && interleaves_few_rows()) return rows();
    const bool short_rows = extent_of(stage_, order_.columns).value * 2 < lanes_;
    const bool many_rows = extent_of(stage_, order_.rows).value >= lanes_;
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
    return 4 * rows <= lanes_ && columns >= 4 * lanes_ && work_.bytes_written < work_.points &&
           std::ranges::all_of(stage_.terms, is_close) &&
           !may_be_far(static_cast<double>(rows * columns * work_.widest_access), context_.profile);
  }

  /// Whether the rows are so short that masking their ends and combining their lanes costs more than gathering them.
  [[nodiscard]] bool ends_outweigh_rows() const {
    const std::int64_t columns = extent_of(stage_, order_.columns).value;
    const int lanes = std::min(lanes_, 8);
    if (context_.profile.supports(Feature::masked_vectors) || order_.rows.empty() ||
        stage_.axes[order_.rows.back()].extent.value < fewest_rows_for_lanes) {
      return false;
    }
    return stage_.phase_count() > 1 ? 4 * columns < 7 * lanes : columns < lanes && 2 * columns != lanes;
  }

  /// Narrows the step to suit short runs and quotients, and drops the tail where there can be none.
  void fit_step(Launch& launch, bool is_short_run) const {
    Schedule& schedule = launch.schedule;
    const std::size_t axis = schedule.vector_axis();
    const Size length = launch.stage.axes[axis].extent;
    schedule.lanes = lanes_;
    schedule.unroll = unroll_;
    if (is_short_run || length.fixed) {
      schedule.lanes = power_above(length.value, lanes_);
      schedule.unroll = power_below(length.value / lanes_, unroll_);
    }
    if (const int whole = lanes_within_quotients(launch.stage, axis, schedule.lanes * schedule.unroll); whole >= 4) {
      schedule.lanes = std::min(schedule.lanes, whole);
      schedule.unroll = whole / schedule.lanes;
    }
    schedule.ragged = !length.fixed || length.value % (schedule.lanes * schedule.unroll) != 0;
  }

  /// Fewer groups than this leave so many cores idle that a reduction is better divided. Dividing several phases
  /// repeats some of their work.
  [[nodiscard]] std::int64_t fewest_whole() const {
    const std::int64_t busy = std::min<std::int64_t>(tasks_, cores_);
    return stage_.phase_count() > 1 ? busy / 2 + 1 : busy;
  }

  /// The rows of a task, rounded up or down so that the last core finishes first.
  [[nodiscard]] std::int64_t even_share(std::int64_t rows) const {
    const std::int64_t fewer = std::max<std::int64_t>(rows / tasks_, 1);
    const auto longest = [&](std::int64_t share) { return divide_up(divide_up(rows, share), cores_) * share; };
    const bool is_uneven = rows > tasks_ && rows % tasks_ != 0;
    return is_uneven && (tasks_ < cores_ || longest(fewer + 1) < longest(fewer)) ? fewer + 1 : fewer;
  }

  /// Whole rows if there are enough of them, and otherwise pieces of single rows.
  void divide_rows(Launch& launch, bool may_split) const {
    const Size rows = launch.stage.axes[row_axis].extent;
    const std::int64_t enough = launch.stage.phase_count() > 0 ? fewest_whole() : tasks_;
    set_rows_per_group(launch, rows == Size{1} ? rows : Size{even_share(rows.value), false});
    const std::int64_t pieces =
        may_split && rows.value < enough ? divide_up(tasks_, std::max<std::int64_t>(rows.value, 1)) : 1;
    const bool stays_whole = !may_split || (launch.stage.axes[column_axis].extent.fixed && pieces == 1);
    if (!stays_whole) divide_columns(launch, pieces, widest_step, context_.fit);
  }

  Launch any_layout() const {
    const bool is_map = order_.columns.empty() && !stage_.has(TermKind::scan);
    Launch launch{
        flatten(stage_, {}, is_map ? AxisList{} : order_.rows, is_map ? order_.rows : order_.columns, context_.fit),
        {.lanes = std::max(context_.profile.vector_bytes / 8, 2), .compensated = true}};
    divide_rows(launch, is_map);
    return launch;
  }

  /// Vectors that span several short runs gather some operands, but fill their lanes.
  [[nodiscard]] bool spans_runs(Size run) const {
    if (run.value * 2 > lanes_) return false;
    const DeviceProfile& profile = context_.profile;
    if (run.fixed || profile.supports(Feature::quick_gathers) || !profile.supports(Feature::masked_vectors))
      return true;
    const double operations = work_.operations_per_point();
    return slow_gather_cycles + operations / lanes_ < (run_cycles + operations) / static_cast<double>(run.value);
  }

  Launch map() const {
    AxisList rows = order_.rows;
    AxisList columns = take_run(stage_, rows, rows.size() - 1);
    if (spans_runs(extent_of(stage_, columns))) {
      rows.clear();
      columns = order_.rows;
    }
    Launch launch{flatten(stage_, {}, rows, columns, context_.fit), {}};
    fit_step(launch, !rows.empty());
    divide_rows(launch, true);
    return launch;
  }

  /// A group takes some rows over so few columns that each finds the lines that the last one left in the cache.
  Launch blocks(const Transposition& axes) const {
    Launch launch{flatten(stage_, axes.batch, axes.rows, axes.columns, context_.fit), {}};
    fit_step(launch, true);
    const std::int64_t rows = launch.stage.axes[row_axis].extent.value;
    const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
    const std::int64_t wanted = divide_up(tasks_, launch.stage.axes[batch_axis].extent.value);
    const std::int64_t down = divide_up(rows, block_rows);
    set_rows_per_group(launch, {divide_up(rows, down), false});
    divide_columns(launch, std::max(divide_up(columns, block_columns), divide_up(wanted, down)), widest_step,
                   context_.fit);
    return launch;
  }

  Launch tiles(const Transposition& axes) const {
    Launch launch{flatten(stage_, axes.batch, axes.rows, axes.columns, context_.fit), {}};
    Schedule& schedule = launch.schedule;
    schedule.transposed = transposed_loads(launch.stage);
    fit_step(launch, true);
    const auto point_bytes = static_cast<std::int64_t>(schedule.transposed.size()) * work_.widest_access;
    int tile = 256;
    while (tile > widest_step &&
           (tile * tile * point_bytes * 4 > context_.profile.l2_bytes || work_.points < 4.0 * tile * tile * cores_)) {
      tile /= 2;
    }
    schedule.tile = std::max(tuned_or(tuning_.tile, 512, tile), schedule.lanes * schedule.unroll);
    schedule.tile_room = transposed_pitch(schedule.tile) * schedule.tile;
    // Cores whose tiles lie side by side share a cache line in each row, which tells once nothing waits for memory.
    const std::int64_t rows = launch.stage.axes[batch_axis].extent.value * launch.stage.axes[row_axis].extent.value;
    const bool is_cached = work_.bytes() < static_cast<double>(context_.profile.l2_bytes) * cores_ / 2;
    const int height = std::max(power_below(rows / tasks_, schedule.tile), cache_line / work_.widest_access);
    set_rows_per_group(launch, {is_cached ? std::min(height, schedule.tile) : schedule.tile});
    set_piece_length(launch, {schedule.tile});
    schedule.prefetch = work_.bytes() > static_cast<double>(context_.profile.l2_bytes);
    return launch;
  }

  Launch rows() const {
    Launch launch{flatten(stage_, {}, order_.rows, order_.columns, context_.fit), {}};
    Schedule& schedule = launch.schedule;
    fit_step(launch, !order_.rows.empty());
    divide_rows(launch, context_.may_split);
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
    if (loads.empty() || side < 4 || rows < side * std::min<std::int64_t>(tasks_, cores_) ||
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
    const bool is_tiny = 4 * run.value <= lanes_ && run.value * extent_of(stage_, order_.columns).value <= 2 * lanes_;
    if (run.fixed || !is_tiny || stage_.has_column_stores()) return inner;
    AxisList others = batch;
    AxisList outer = take_run(stage_, others, others.size() - 1);
    if (extent_of(stage_, outer).value < 4 * lanes_) return inner;
    batch = others;
    batch.insert(batch.end(), inner.begin(), inner.end());
    return outer;
  }

  Launch unrolled_columns() const {
    AxisList batch = order_.rows;
    AxisList rows = take_lanes(batch);
    // A vector may span several short runs when its elements can be found by shuffles rather than by gathers.
    if (const Size run = extent_of(stage_, rows); run.fixed && lanes_ % run.value == 0) {
      batch.clear();
      rows = order_.rows;
    }
    Launch launch{flatten(stage_, batch, rows, order_.columns, context_.fit),
                  {.skeleton = Skeleton::cpu_across, .across = true, .resident = true}};
    launch.schedule.lanes = power_above(launch.stage.axes[row_axis].extent.value, lanes_);
    const Size columns = launch.stage.axes[column_axis].extent;
    launch.schedule.tile =
        static_cast<int>(columns.fixed || columns.value <= 4 ? columns.value : round_up(columns.value, 2));
    const std::int64_t blocks = divide_up(tasks_, launch.stage.axes[batch_axis].extent.value);
    set_rows_per_group(launch,
                       {round_up(divide_up(launch.stage.axes[row_axis].extent.value, blocks), widest_step), false});
    launch.schedule.prefetch = has_keen_prefetcher() && outgrows_cores();
    return launch;
  }

  Launch across(std::int64_t fewest_pieces = 1) const {
    AxisList batch = order_.rows;
    AxisList rows = take_run(stage_, batch, batch.size() - 1);
    Launch launch{flatten(stage_, batch, rows, order_.columns, context_.fit),
                  {.skeleton = Skeleton::cpu_across, .across = true}};
    Schedule& schedule = launch.schedule;
    fit_step(launch, true);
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
        std::max(tuned_or(tuning_.tile, 1 << 14, tile_bytes / std::max(work_.widest_value, 4)), widest_step);
    const bool by_columns = fewest_pieces > 1 || (context_.may_split && one_pass && columns >= 64 * tasks_);
    std::int64_t wanted = by_columns ? 1 : divide_up(tasks_, batches);
    if (work_.bytes_written >= work_.points && context_.may_split)
      wanted = std::min(wanted, length * work_.widest_access / shortest_written_run);
    std::int64_t blocks = std::max({divide_up(length, schedule.tile), wanted, std::int64_t{1}});
    if (batches == 1 && blocks > cores_ && !by_columns) blocks = round_up(blocks, cores_);
    const int step = std::max(schedule.lanes * schedule.unroll, cache_line / work_.widest_access);
    set_rows_per_group(launch, {round_up(divide_up(length, blocks), step), false});
    const std::int64_t groups = batches * schedule.row_blocks.value;
    if (context_.may_split && (by_columns || groups < fewest_whole())) {
      divide_columns(launch, std::max(divide_up(tasks_, groups), fewest_pieces), 8, context_.fit);
    }
    const std::int64_t run = std::min(length, schedule.rows_per_group.value) * work_.widest_access;
    const bool is_far = has_keen_prefetcher() ? outgrows_cores() : may_be_far(work_.bytes(), context_.profile);
    schedule.prefetch = run <= longest_fetched_run && is_far;
    // A keen prefetcher follows each load of the code by itself, so each run gets its own.
    if (streams && !schedule.prefetch && has_keen_prefetcher() && work_.operations_per_point() <= dearest_light_step)
      schedule.depth = runs_at_a_time;
    return launch;
  }

  const Stage& stage_;
  const ScheduleContext& context_;
  const Tuning& tuning_;
  Work work_;
  AxisOrder order_;
  int lanes_ = 1;
  int unroll_ = 1;
  int cores_ = 1;
  double cycles_ = 0;
  std::int64_t tasks_ = 1;
};

}  // namespace

Launch schedule_for_cores(const Stage& stage, const ScheduleContext& context) {
  return CoreScheduler(stage, context).run();
}

}  // namespace accy::jit
