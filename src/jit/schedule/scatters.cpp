// Chooses how values reach the target of a scatter without being lost to, or held up by, those of other threads.
#include "jit/schedule/scatters.hpp"

#include <algorithm>

#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// Bins count in 32 bits, so a group takes fewer points than this.
constexpr std::int64_t longest_share = std::int64_t{1} << 30U;
constexpr std::int64_t shortest_share = 16'384;
constexpr int most_bins_on_cores = 1 << 20;
/// Copies of the bins may take this much, which leaves them in a core's first cache, or room for four groups.
constexpr int bytes_for_copies = 33 << 10;
/// With more, too few groups fit on a multiprocessor to keep memory busy.
constexpr std::int64_t most_bin_bytes = 65 << 10;

bool counts(const Stage& stage) {
  const Term& value = stage[stage.stores[0].value];
  return value.kind == TermKind::constant && is_integer(value.dtype);
}

DType bin_type(const Stage& stage) { return counts(stage) ? DType::u32 : stage.views[stage.stores[0].view].dtype; }

int bin_count(const Stage& stage) { return power_above(stage.stores[0].extent.value, most_bins_on_cores); }

/// Of one copy, with its spare bin.
std::int64_t bytes_of_bins(const Stage& stage) {
  return (std::int64_t{bin_count(stage)} + 1) * size_of(bin_type(stage));
}

/// Nothing if the device has no way to let threads share an element of this type.
std::optional<Addition> shared_addition(DType type, const DeviceProfile& profile) {
  const bool whole = size_of(type) == 4 || profile.supports(Feature::atomic_i64);
  if (!is_float(type)) return whole ? Addition::atomic : Addition::by_words;
  if (profile.supports(type == DType::f32 ? Feature::atomic_add_f32 : Feature::atomic_add_f64)) return Addition::atomic;
  // A device that cuts loops short could drop a value that keeps losing the race.
  return whole && profile.limits.loop_iterations == 0 ? std::optional(Addition::exchange) : std::nullopt;
}

Place target_place(Terms& terms, const Stage& stage, TermId position) {
  const Store& store = stage.stores[0];
  terms.stage().reach = std::max(terms.stage().reach, store.extent.value);
  return terms.place(stage.views[store.view], position);
}

/// The stage with its values cast, and added to a temporary in place of the target.
Stage retargeted(const Stage& stage, const Layout& layout, Fit fit) {
  Terms terms(fit);
  TermCopier copier(stage, terms);
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    copier.replace_axis(axis, terms.new_axis(stage.axes[axis].extent));
  }
  copier.copy(stage.stores[0]);
  const Index origin(layout.shape.size(), terms.position({0}));
  const std::uint32_t view = terms.place(layout, origin).view;
  Store& store = terms.stage().stores[0];
  store.view = view;
  store.value = terms.compute(Op::cast, layout.dtype, {store.value});
  return prune(terms.stage());
}

/// The points of a launch that one group takes.
std::int64_t share_of(const Launch& launch) {
  const Schedule& schedule = launch.schedule;
  return schedule.rows_per_group.value *
         (schedule.pieces == Size{1} ? launch.stage.axes[column_axis].extent : schedule.piece_length).value;
}

void choose_loop(Launch& launch, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  const Tuning& tuning = context.tuning;
  const Work work = measure(launch.stage);
  const bool general = context.fit == Fit::any_layout;
  const Stage& stage = launch.stage;
  if (!context.profile.supports(Feature::workgroups)) {
    // Taking a vector apart costs more than a few scalar operations do.
    const bool by_rows = scatters_whole_rows(stage);
    const bool worthwhile = !general && (by_rows || work.operations_per_point() > 24);
    const int lanes = std::clamp(context.profile.vector_bytes / work.widest_value, 2, by_rows ? 64 : 8);
    schedule.skeleton = Skeleton::cpu_scatter;
    schedule.lanes = tuned_or(tuning.lanes, lanes, worthwhile ? lanes : 1);
    if (by_rows) schedule.lanes = power_below(stage.axes[column_axis].extent.value, schedule.lanes);
    const bool checks_steps = schedule.lanes == 1 && schedule.scatter.route != Route::owned;
    schedule.unroll = by_rows ? 1 : checks_steps ? 16 : std::max(4 / schedule.lanes, 1);
    return;
  }
  int widest = 1;
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load && has_axis(term.axes, column_axis)) widest = std::max(widest, size_of(term.dtype));
  }
  // Neighbouring threads should reach neighbouring elements of a target in global memory.
  const bool direct = schedule.scatter.route == Route::direct;
  const int lanes = general || direct ? 1 : std::clamp(context.profile.vector_bytes / widest, 1, 16);
  const int most_threads = power_below(context.profile.limits.threads_per_group, 1024);
  const int threads = schedule.scatter.route == Route::bins ? 512 : 256;
  schedule.skeleton = Skeleton::gpu_scatter;
  schedule.threads = tuned_or(tuning.threads, most_threads, std::min(threads, most_threads));
  schedule.lanes =
      stage.axes[row_axis].extent == Size{1} ? lanes : power_dividing(stage.axes[column_axis].extent.value, lanes);
  schedule.unroll = tuned_or(tuning.unroll, 8, general ? 1 : std::clamp(16 / schedule.lanes, 1, 4));
}

void choose_bins(Launch& launch, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  Scatter& scatter = schedule.scatter;
  const DeviceProfile& profile = context.profile;
  const bool in_groups = profile.supports(Feature::workgroups);
  schedule.tile = bin_count(launch.stage);
  scatter.counts = counts(launch.stage);

  // Each copy must be cleared and summed, which only a long share repays.
  const std::int64_t room =
      std::min<std::int64_t>(profile.limits.shared_bytes, bytes_for_copies) / bytes_of_bins(launch.stage);
  const int most = power_below(room, in_groups ? 32 : 4);
  const int repaid = context.fit == Fit::any_layout ? 1 : power_below(share_of(launch) / 8 / schedule.tile, most);
  scatter.copies = tuned_or(context.tuning.tile, most, repaid);
  if (!in_groups) return;
  scatter.to_bins = shared_addition(bin_type(launch.stage), profile).value_or(Addition::exchange);
  scatter.runs = !scatter.counts || scatter.copies < 8;
}

class ScatterScheduler {
 public:
  explicit ScatterScheduler(Sequence& sequence)
      : sequence_(sequence),
        context_(sequence.context),
        profile_(context_.profile),
        general_(context_.fit == Fit::any_layout) {}

  void run(const Stage& stage) {
    const DType type = stage.views[stage.stores[0].view].dtype;
    const bool in_groups = profile_.supports(Feature::workgroups);
    if (is_half(type) || (in_groups && size_of(type) < 4)) return widened(stage);
    in_groups ? on_groups(stage) : on_cores(stage);
  }

 private:
  /// Halves are summed as f32, and no atomic is narrower than 32 bits.
  void widened(const Stage& stage) {
    const Store& store = stage.stores[0];
    const DType type = stage.views[store.view].dtype;
    const Layout wide = sequence_.temporaries.allocate(is_float(type) ? DType::f32 : DType::u32, {store.extent});
    const auto copy = [&](bool back) {
      Terms terms(context_.fit);
      const TermId at = terms.new_axis(store.extent);
      Place from = target_place(terms, stage, at);
      Place to = terms.place(wide, {at});
      if (back) std::swap(from, to);
      terms.store(to, terms.compute(Op::cast, back ? type : wide.dtype, {terms.load(from)}));
      sequence_.add(terms);
    };
    copy(false);
    run(retargeted(stage, wide, context_.fit));
    copy(true);
  }

  [[nodiscard]] Stage as_one_row(const Stage& stage) const {
    return flatten(stage, {}, {}, order_axes(stage, context_.fit).rows, context_.fit);
  }

  /// With the values that one index sends to consecutive elements as the columns, if there are enough of them.
  [[nodiscard]] Stage by_value_rows(const Stage& stage) const {
    AxisList rows = order_axes(stage, context_.fit).rows;
    if (general_ || rows.empty()) return as_one_row(stage);
    const AxisList columns = take_run(stage, rows, rows.size() - 1);
    Stage flat = flatten(stage, {}, rows, columns, context_.fit);
    return scatters_whole_rows(flat) && flat.axes[column_axis].extent.value >= 2 ? flat : as_one_row(stage);
  }

  void on_cores(const Stage& stage) {
    Launch launch{by_value_rows(stage), {}};
    const Size rows = launch.stage.axes[row_axis].extent;
    const Size extent = stage.stores[0].extent;
    const std::int64_t points = rows.value * launch.stage.axes[column_axis].extent.value;
    const std::int64_t most_tasks = std::int64_t{cores_to_plan_for(context_)} * context_.tuning.waves_or(2);
    const std::int64_t tasks = std::clamp<std::int64_t>(points / shortest_share, 1, most_tasks);
    const std::int64_t with_bins = std::min(tasks, points / std::max<std::int64_t>(2 * extent.value, 1));
    if (general_ || with_bins < 2 || extent.value > most_bins_on_cores || with_bins * 4 < tasks) {
      // The order of the additions to one element is that of the points, however many owners there are.
      const std::int64_t owners = std::min<std::int64_t>(tasks, profile_.compute_units);
      launch.stage.axes[batch_axis].extent = {owners, false};
      launch.stage.stores[0].extent = {divide_up(extent.value, owners), false};
      launch.schedule.scatter.route = Route::owned;
      set_rows_per_group(launch, rows == Size{1} ? rows : Size{std::max<std::int64_t>(rows.value, 1), false});
      choose_loop(launch, context_);
      return sequence_.add(std::move(launch));
    }

    const std::int64_t wanted = std::max(with_bins, divide_up(points, longest_share));
    if (rows == Size{1}) {
      divide_columns(launch, wanted, 64, context_.fit);
    } else {
      set_rows_per_group(launch, {divide_up(rows.value, wanted), false});
    }
    const DType type = stage.views[stage.stores[0].view].dtype;
    const Layout slices = sequence_.temporaries.allocate(type, {Size{launch.groups(), false}, extent});
    launch.stage = retargeted(launch.stage, slices, context_.fit);
    scatter_into_slices(launch, context_);
    sequence_.add(std::move(launch));
    add_slices(stage, slices);
  }

  void add_slices(const Stage& stage, const Layout& slices) {
    Terms terms(context_.fit);
    const TermId at = terms.new_axis(slices.shape[1]);
    const TermId part = terms.load(terms.place(slices, {terms.new_axis(slices.shape[0], true), at}));
    const DType type = slices.dtype;
    const TermId sum =
        terms.add({.kind = TermKind::reduce, .op = Op::add, .dtype = type, .operands = {part, no_term, no_term}});
    // An element that is given nothing keeps its bits, even those of -0.
    const Place place = target_place(terms, stage, at);
    const TermId old = terms.load(place);
    const TermId untouched = terms.compute(Op::equal, DType::boolean, {sum, terms.constant(type, 0)});
    terms.store(place, terms.compute(Op::where, type, {untouched, old, terms.compute(Op::add, type, {old, sum})}));
    sequence_.add(terms);
  }

  void on_groups(const Stage& stage) {
    Launch launch{as_one_row(stage), {}};
    const DType type = stage.views[stage.stores[0].view].dtype;
    const std::int64_t points = launch.stage.axes[column_axis].extent.value;
    const bool alone = !general_ && points <= 1;
    const std::optional<Addition> addition = alone ? Addition::plain : shared_addition(type, profile_);
    if (!addition || (context_.reproducible && is_float(type) && !alone)) {
      return scatter_in_order(launch.stage, sequence_);
    }

    Schedule& schedule = launch.schedule;
    const std::int64_t limit = profile_.limits.loop_iterations;
    const bool flushes = type == DType::f32 && addition == Addition::atomic && limit == 0;
    schedule.scatter.to_target = flushes ? Addition::flushing : *addition;
    schedule.scatter.runs = true;

    const std::int64_t extent = std::max<std::int64_t>(stage.stores[0].extent.value, 1);
    const std::int64_t repaid = points / (4 * extent);
    const bool with_bins = !general_ &&
                           bytes_of_bins(stage) <= std::min(profile_.limits.shared_bytes, most_bin_bytes) &&
                           repaid >= std::clamp<std::int64_t>(points / shortest_share, 1, profile_.compute_units);
    schedule.scatter.route = with_bins ? Route::bins : Route::direct;
    choose_loop(launch, context_);

    const std::int64_t step = std::int64_t{schedule.threads} * schedule.lanes * schedule.unroll;
    // Groups with bins all run at once, which their registers allow only two on a unit.
    const int waves = context_.tuning.waves_or(with_bins ? 2 : 8);
    const std::int64_t longest = limit == 0 ? longest_share : step * std::max<std::int64_t>(limit / 1024, 1);
    const std::int64_t groups = std::min(std::int64_t{profile_.compute_units} * waves, with_bins ? repaid : points);
    divide_columns(launch, std::max(groups, divide_up(points, longest)), step, context_.fit);
    if (with_bins) choose_bins(launch, context_);
    sequence_.add(std::move(launch));
  }

  Sequence& sequence_;
  const ScheduleContext& context_;
  const DeviceProfile& profile_;
  bool general_;
};

}  // namespace

bool scatters_whole_rows(const Stage& flat) {
  const Store& store = flat.stores[0];
  const AxisSet uneven = flat.uneven_axes(store.position) | (store.guard == no_term ? 0 : flat[store.guard].axes);
  return flat.factor(store.position, column_axis) == Size{1} && !has_axis(uneven, column_axis);
}

void scatter_into_slices(Launch& launch, const ScheduleContext& context) {
  launch.schedule.scatter.route = Route::slices;
  choose_loop(launch, context);
  choose_bins(launch, context);
}

std::vector<Launch> schedule_scatter(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries) {
  Sequence sequence(context, temporaries);
  ScatterScheduler(sequence).run(stage);
  return sequence.take();
}

}  // namespace accy::jit
