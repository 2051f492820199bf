// The schedulers for the two kinds of device, and the arithmetic that they share.
#pragma once

#include <algorithm>
#include <bit>

#include "jit/schedule/schedule.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {

/// For a few cores with wide vectors.
Launch schedule_for_cores(const Stage& stage, const ScheduleContext& context);
/// For many groups of threads.
Launch schedule_for_groups(const Stage& stage, const ScheduleContext& context);
/// Cuts the rows into pieces that fit the registers of a team. Its lanes must divide the columns.
void make_pieces_resident(Launch& launch, const Work& work, const Tuning& tuning);

/// A task shorter than this, in cycles, costs more to hand to another core than to run.
inline constexpr double shortest_task = 8'000;
/// A core gets several tasks only if each is this long. Tasks that others may take over even out the time, but then
/// their data is in another core's cache, in this launch and again in the next.
inline constexpr double shortest_spare_task = 100'000;
inline constexpr double bytes_per_cycle = 16;

/// A fixed number where results may not depend on the cores that there are.
inline int cores_to_plan_for(const ScheduleContext& context) {
  return context.reproducible ? 32 : context.profile.compute_units;
}

/// Whether so much data is unlikely to be in a core's own caches, and so is worth fetching early.
inline bool may_be_far(double bytes, const DeviceProfile& profile) {
  return 2 * bytes > static_cast<double>(profile.l2_bytes);
}

/// Whether so much data does not stay in the cores' own caches, even when it is divided among all of them.
inline bool outgrows_cores(double bytes, const DeviceProfile& profile) {
  return bytes > 0.75 * static_cast<double>(profile.l2_bytes) * profile.compute_units;
}

/// Keen and shy prefetchers both take no notice of masked accesses.
inline bool misses_masked_accesses(const DeviceProfile& profile) {
  return profile.supports(Feature::keen_prefetcher) || profile.supports(Feature::shy_prefetcher);
}

/// A plain running sum may take this many terms before its error outgrows that of pairwise summation.
inline constexpr std::int64_t longest_plain_sum = 32;
/// Where lanes hold rows, the columns are summed in runs first, so a plain total may take more of them.
inline constexpr int longest_plain_stretch = 4 * longest_plain_sum;

/// As many runs of memory as the prefetchers of a core follow well.
inline constexpr int runs_at_a_time = 8;

/// The threads that fill one unit of a GPU.
inline constexpr int threads_per_unit = 2048;

/// The shared memory of all groups on one unit of a GPU. Where a group may have only 48 KiB, the limit is the driver's.
inline std::int64_t unit_shared_bytes(const DeviceProfile& profile) {
  return profile.limits.shared_bytes * (profile.limits.shared_bytes <= 48 << 10 ? 3 : 1);
}

/// The least power of two that is at least `value`, up to `most`.
inline int power_above(std::int64_t value, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(value, 1, most))));
}

/// The greatest power of two that is at most `value`, from 1 up to `most`.
inline int power_below(std::int64_t value, int most) {
  return static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(std::clamp<std::int64_t>(value, 1, most))));
}

/// The greatest power of two that divides `value`, up to `most`, which is one too.
inline int power_dividing(std::int64_t value, int most) { return static_cast<int>((value | most) & -(value | most)); }

/// The tuned value as a power of two up to `most`, if there is one.
inline int tuned_or(int tuned, int most, int otherwise) { return tuned > 0 ? power_below(tuned, most) : otherwise; }

/// How many blocks of `length` cover `extent`.
inline Size block_count(Size extent, Size length) {
  return {std::max<std::int64_t>(divide_up(extent.value, length.value), 1), extent.fixed && length.fixed};
}

/// How many tasks to make of so many cycles: up to one for each core, and then up to `waves` for each.
inline std::int64_t count_tasks(double cycles, int cores, int waves, double shortest_spare) {
  if (cores == 1) return 1;
  const auto up_to = [](double count, int most) {
    return static_cast<std::int64_t>(std::clamp<double>(count, 1, most));
  };
  return up_to(cycles / shortest_task, cores) * up_to(cycles / cores / shortest_spare, waves);
}

/// The same for even work. What lasts for milliseconds gets more waves, since cores that share memory do not keep pace.
inline std::int64_t count_tasks(double cycles, int cores) {
  return std::max(count_tasks(cycles, cores, 4, shortest_spare_task),
                  count_tasks(cycles, cores, 16, 4 * shortest_spare_task));
}

/// The same for the rows or the points of a stage. Work that is uneven takes many short tasks.
inline std::int64_t count_tasks(double cycles, int cores, const Tuning& tuning, bool is_uneven = false) {
  return is_uneven || tuning.waves > 0 ? count_tasks(cycles, cores, tuning.waves_or(128), shortest_task)
                                       : count_tasks(cycles, cores);
}

/// Whether one core is best left to run all of the groups, whose work takes `cycles`. A batch has a group at least.
inline bool is_brief(const Launch& launch, double cycles) {
  constexpr double cycles_to_start_group = 64;
  return !launch.stage.has_uneven_loops() &&
         cycles + cycles_to_start_group * static_cast<double>(launch.groups()) < 2 * shortest_task;
}

inline void set_rows_per_group(Launch& launch, Size rows) {
  launch.schedule.rows_per_group = rows;
  launch.schedule.row_blocks = block_count(launch.stage.axes[row_axis].extent, rows);
}

inline void set_piece_length(Launch& launch, Size length) {
  launch.schedule.piece_length = length;
  launch.schedule.pieces = block_count(launch.stage.axes[column_axis].extent, length);
}

/// Divides the columns into about `wanted` pieces, each a whole number of steps. A reduction that stays whole gets a
/// fixed count of 1, which is what keeps it in one launch.
inline void divide_columns(Launch& launch, std::int64_t wanted, std::int64_t step, Fit fit) {
  const std::int64_t columns = std::max<std::int64_t>(launch.stage.axes[column_axis].extent.value, 1);
  set_piece_length(launch, {round_up(divide_up(columns, std::max<std::int64_t>(wanted, 1)), step), false});
  if (launch.schedule.pieces.value == 1 && launch.stage.phase_count() > 0 && fit == Fit::this_layout) {
    launch.schedule.pieces = {1};
    launch.schedule.piece_length = {0};
  }
}

}  // namespace accy::jit
