// Reads the runs of memory that a launch walks through from the strides of its accesses.
#include "jit/schedule/streams.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "jit/kir/lower.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

/// Of one group, which waits at its end until all that it streamed has left the core.
constexpr double fewest_streamed_bytes = 2 << 10;
/// In bytes. A peeled row writes parts of cache lines at its ends, which costs more than a buffer does for short ones.
constexpr std::int64_t shortest_peeled_row = 1024;
constexpr std::int64_t longest_buffered_row = 3072;
/// In bytes. The hardware keeps up by itself with resident rows that are shorter, and have no gaps between them.
constexpr std::int64_t shortest_fetched_row = 1024;
/// In bytes. It does so with rows from this length on too, if the work on each point is light.
constexpr std::int64_t shortest_followed_row = 16 << 10;
constexpr double dearest_light_point = 12;  ///< In additions.

/// A position as an offset and a step for each axis or quotient, with the indices that a stencil keeps whole opened.
struct Walk {
  std::int64_t offset = 0;
  std::map<TermId, std::int64_t> steps;
  std::int64_t row_step = 0;
  std::int64_t column_step = 0;
  AxisSet uneven = 0;  ///< The axes of its quotients.

  /// False if the position has any other atom.
  bool add(const Stage& stage, TermId position, std::int64_t scale) {
    offset += scale * stage[position].amount.value;
    return std::ranges::all_of(stage[position].summands, [&](const Summand& summand) {
      const std::int64_t step = scale * summand.factor.value;
      if (const TermId inner = stage.seen_through(summand.atom); inner != no_term) return add(stage, inner, step);
      const Term& atom = stage[summand.atom];
      steps[summand.atom] += step;
      if (atom.kind != TermKind::variable) {
        uneven |= atom.axes;
        return atom.kind == TermKind::quotient && stage.is_direct(atom.operands[0]);
      }
      if (atom.payload == row_axis) row_step += step;
      if (atom.payload == column_axis) column_step += step;
      return true;
    });
  }
};

std::optional<Walk> walk_of(const Stage& stage, TermId position) {
  Walk walk;
  return walk.add(stage, position, 1) ? std::optional(std::move(walk)) : std::nullopt;
}

bool is_loaded(const Stage& stage, const Store& store) {
  return std::ranges::any_of(stage.terms,
                             [&](const Term& t) { return t.kind == TermKind::load && t.payload == store.view; });
}

/// Whether a group's rows follow each other without a gap, in memory whose writes may wait for later rows.
bool can_be_buffered(const Launch& launch, const Store& store) {
  const Stage& stage = launch.stage;
  const std::int64_t columns = stage.axes[column_axis].extent.value;
  const auto may_overlap = [&](const Store& other) {
    return &other != &store && stage.views[other.view].origin == stage.views[store.view].origin;
  };
  return launch.schedule.pieces.value == 1 && columns > 0 && columns <= most_buffered_columns &&
         stage.factor(store.position, row_axis).value == columns && stage.is_affine(store.position) &&
         std::ranges::none_of(stage.stores, may_overlap);
}

/// Whether a stencil's store, with its copies for the other rows and the border, is all that touches its array, and
/// makes runs that are mostly whole lines.
bool makes_long_runs(const Launch& launch, const Store& store, std::ptrdiff_t copies) {
  const Stage& stage = launch.stage;
  const std::optional<Walk> walk = walk_of(stage, store.position);
  const auto shares_array = [&](const Store& other) {
    const View& view = stage.views[other.view];
    return view.tile_elements == 0 && view.origin == stage.views[store.view].origin;
  };
  if (!walk || walk->column_step != 1 || (walk->uneven & ~axis_bit(batch_axis)) != 0 || is_loaded(stage, store) ||
      std::ranges::count_if(stage.stores, shares_array) != copies) {
    return false;
  }
  const std::int64_t columns = stage.axes[column_axis].extent.value;
  const std::int64_t length = std::min(columns, launch.schedule.piece_length.value);
  const bool joins_rows = length == columns && walk->row_step == columns;
  const std::int64_t run = length * (joins_rows ? launch.schedule.rows_per_group.value : 1);
  return run * size_of(stage.views[store.view].dtype) >= shortest_peeled_row;
}

/// A stencil writes the ends of its rows apart from the rest, and lines that are only partly streamed cost dearly. So
/// its results stream through buffers, or not at all.
void buffer_stencil(Launch& launch, const ScheduleContext& context) {
  Stage& stage = launch.stage;
  Schedule& schedule = launch.schedule;
  const std::span<Store> results =
      std::span(stage.stores).first(schedule.tiles.empty() ? stage.stores.size() : schedule.tiles.front().store_count);
  const int copies = schedule.interior->rows * (results.back().interior ? 2 : 1);
  double bytes = 0;
  for (const Store& store : results) {
    if (!makes_long_runs(launch, store, copies)) return;
    bytes += points_of(stage, stage[store.position].axes) * size_of(stage.views[store.view].dtype) / copies;
  }
  if (!should_stream(bytes, context)) return;
  if (schedule.piece_length.value > longest_buffered_piece) {
    if (!schedule.tiles.empty()) return;
    divide_columns(launch, divide_up(stage.axes[column_axis].extent.value, longest_buffered_piece), 128, context.fit);
  }
  schedule.buffered = true;
  for (Store& store : results) {
    store.streaming = true;
    store.alignment = cache_line;
  }
}

/// Whether requests would only compete with the hardware's own. A light loop over long rows keeps many loads in flight,
/// though a second pass over them still gains with a keen prefetcher, and a large reduction with a shy one.
/// Narrow vectors leave time to follow a stencil's several rows, whose lines early ones would push out of the cache.
bool streams_by_itself(const Launch& launch, const DeviceProfile& profile) {
  const Schedule& schedule = launch.schedule;
  if (schedule.interior) return schedule.interior->rows > 1 && profile.vector_bytes < cache_line;
  if (schedule.skeleton != Skeleton::cpu_rows || schedule.resident || !schedule.transposed.empty()) return false;
  const bool revisits = launch.stage.phase_count() > 0 && launch.stage.has_column_stores();
  if (revisits && profile.supports(Feature::keen_prefetcher)) return false;
  const Work work = measure(launch.stage);
  if (launch.stage.phase_count() > 0 && profile.supports(Feature::shy_prefetcher) &&
      outgrows_cores(work.bytes(), profile))
    return false;
  return launch.stage.axes[column_axis].extent.value * work.widest_access >= shortest_followed_row &&
         work.operations_per_point() <= dearest_light_point;
}

bool repays_fetching(const Launch& launch, const Walk& walk, int element_bytes, const DeviceProfile& profile) {
  const Schedule& schedule = launch.schedule;
  const std::int64_t run = launch.stage.axes[column_axis].extent.value * walk.column_step;
  if (walk.column_step > kir::widest_shuffled_stride) return false;
  // Masked accesses are much of a short row that ends within a step.
  const bool is_masked = launch.stage.axes[column_axis].extent.value % (schedule.lanes * schedule.unroll) != 0;
  if (run > 1 && is_masked && misses_masked_accesses(profile)) return true;
  if (run * element_bytes < cache_line) return false;
  return !schedule.resident || run * element_bytes >= shortest_fetched_row || walk.row_step != run;
}

}  // namespace

bool should_stream(double bytes_written, const ScheduleContext& context) {
  const DeviceProfile& profile = context.profile;
  const double cache = std::min<double>(static_cast<double>(profile.last_level_bytes) / 2, 12 << 20);
  return context.tuning.streaming.value_or(!profile.supports(Feature::workgroups) && bytes_written >= cache);
}

void choose_streaming(Launch& launch, const ScheduleContext& context) {
  Stage& stage = launch.stage;
  Schedule& schedule = launch.schedule;
  const bool on_cores = !context.profile.supports(Feature::workgroups);
  if (schedule.skeleton == Skeleton::cpu_stencil) return buffer_stencil(launch, context);
  const double bytes = measure(stage).bytes_written;
  if (!should_stream(bytes, context)) return;
  if (on_cores && !context.tuning.streaming && bytes < fewest_streamed_bytes * static_cast<double>(launch.groups()))
    return;

  const bool writes_only_rows = schedule.skeleton == Skeleton::cpu_across && !stage.has_column_stores();
  const Store& first = stage.stores.front();
  for (Store& store : stage.stores) {
    const View& view = stage.views[store.view];
    if ((!has_axis(stage[store.position].axes, column_axis) && !writes_only_rows) || is_loaded(stage, store) ||
        stage.factor(store.position, schedule.vector_axis()) != Size{1}) {
      continue;
    }
    if (&store == &first && store.alignment < cache_line && schedule.skeleton == Skeleton::cpu_rows &&
        schedule.lanes > 1) {
      const std::int64_t row = stage.axes[column_axis].extent.value * size_of(view.dtype);
      if (row <= longest_buffered_row && can_be_buffered(launch, store)) {
        schedule.buffered = true;
      } else if (row >= shortest_peeled_row && !has_axis(stage.uneven_axes(store.position), column_axis) &&
                 std::ranges::none_of(stage.terms, &Term::uniform)) {
        schedule.peeled = schedule.ragged = true;
      }
    }
    if (schedule.buffered) {
      store.streaming = can_be_buffered(launch, store);
      store.alignment = cache_line;
      continue;
    }
    const View& leader = stage.views[first.view];
    const bool follows = store.position == first.position && view.dtype == leader.dtype &&
                         std::min(view.alignment, leader.alignment) >= cache_line;
    store.streaming = schedule.peeled ? &store == &first || follows : !on_cores || store.alignment >= cache_line;
    if (store.streaming && on_cores) store.alignment = std::min(schedule.lanes * size_of(view.dtype), cache_line);
  }
}

void choose_fetched(Launch& launch, const DeviceProfile& profile) {
  const Stage& stage = launch.stage;
  Schedule& schedule = launch.schedule;
  const bool scans_rows = schedule.skeleton == Skeleton::cpu_scan && !schedule.across;
  if (schedule.skeleton != Skeleton::cpu_rows && schedule.skeleton != Skeleton::cpu_stencil && !scans_rows) return;
  if (streams_by_itself(launch, profile)) return;
  const auto repays = [&](TermId position, const View& view) -> std::optional<Walk> {
    const int element = size_of(view.dtype);
    const AxisSet axes = stage[position].axes;
    // Parts of the gaps come with the rows' first and last lines.
    const auto is_far_with = [&](double gap) {
      return may_be_far(points_of(stage, axes) * element + points_of(stage, axes & ~axis_bit(column_axis)) * gap,
                        profile);
    };
    if (view.tile_elements != 0 || !is_far_with(cache_line)) return std::nullopt;
    std::optional<Walk> walk = walk_of(stage, position);
    if (!walk) return std::nullopt;
    const std::int64_t run = stage.axes[column_axis].extent.value * walk->column_step;
    const double gap =
        std::clamp<double>(static_cast<double>((std::abs(walk->row_step) - run) * element), 0, cache_line);
    if (!is_far_with(gap) || !repays_fetching(launch, *walk, element, profile)) return std::nullopt;
    schedule.fetches_ends = schedule.fetches_ends || (gap > 0 && !schedule.interior);
    return walk;
  };
  // A scan gains from asking for its targets only if all of its stores are masked.
  const bool fetches_stores = !scans_rows || stage.axes[column_axis].extent.value < schedule.lanes;
  for (std::uint32_t k = 0; k < stage.stores.size() && fetches_stores; ++k) {
    const Store& store = stage.stores[k];
    if (!store.streaming && !is_loaded(stage, store) && repays(store.position, stage.views[store.view]))
      schedule.fetched_stores.push_back(k);
  }

  // Loads that differ only in their offsets make one stream, and are kept here with the farthest first.
  using Stream = std::pair<std::uint64_t, std::map<TermId, std::int64_t>>;
  std::map<Stream, std::multimap<std::int64_t, std::pair<TermId, std::int64_t>, std::greater<>>> streams;
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    const Term& load = stage[id];
    if (load.kind != TermKind::load || load.levels != 0 || load.phase != 0) continue;
    if (const std::optional<Walk> walk = repays(load.operands[0], stage.views[load.payload]))
      streams[{load.payload, walk->steps}].emplace(walk->offset, std::pair(id, walk->row_step));
  }
  // A step meets only its farthest rows for the first time, and one load serves its neighbours in a row.
  const int rows = schedule.interior ? schedule.interior->rows : 1;
  for (const auto& [stream, loads] : streams) {
    std::int64_t next = loads.begin()->first;
    int taken = 0;
    for (const auto& [offset, load] : loads) {
      if (offset > next || taken++ >= rows) continue;
      schedule.fetched.push_back(load.first);
      next = offset - std::max<std::int64_t>(std::abs(load.second) / 2, 1);
    }
  }
  std::ranges::sort(schedule.fetched);
}

}  // namespace accy::jit
