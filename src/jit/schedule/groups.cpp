// Schedules for GPUs: enough groups to fill the device, and enough bytes in flight in each thread to keep memory busy.
#include "jit/schedule/accesses.hpp"
#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/recentring.hpp"
#include "jit/schedule/work.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

/// What one group reads, in each phase, in about the time of a further launch.
constexpr std::int64_t longest_whole_bytes = 64 << 10;
/// The most elements of one array that a thread keeps in registers from phase to phase.
constexpr int most_resident_elements = 32;
/// A thread that takes fewer elements than this does not repay the extra launches of a split.
constexpr int shortest_split_share = 16;
/// Enough for every lane of a few subgroups to hold one.
constexpr int many_rows = 256;

int resident_elements(const Work& work) { return most_resident_elements * 4 / std::max(work.widest_value, 4); }

bool gathers(const Stage& stage) {
  return std::ranges::any_of(
      stage.terms, [&](const Term& term) { return term.kind == TermKind::load && !stage.is_direct(term.operands[0]); });
}

/// Whether every vector of a flat map could span two rows of a result that has gaps. Its lanes would then be stored one
/// by one, each store of a subgroup touching many sectors.
bool scatters_lanes(const Stage& flat, int lanes) {
  const auto is_uneven = [&](const Store& store) { return has_axis(flat.uneven_axes(store.position), column_axis); };
  return lanes > 1 && std::ranges::any_of(flat.stores, is_uneven) &&
         lanes_within_quotients(flat, column_axis, lanes) == 1;
}

class GroupScheduler {
 public:
  GroupScheduler(const Stage& stage, const ScheduleContext& context)
      : stage_(stage),
        context_(context),
        profile_(context.profile),
        tuning_(context.tuning),
        work_(measure(stage)),
        order_(order_axes(stage, context.fit)),
        most_threads_(power_below(profile_.limits.threads_per_group, 1024)),
        device_threads_(std::int64_t{profile_.compute_units} * threads_per_unit),
        general_(context.fit == Fit::any_layout) {
    // A loop gives a thread work enough, and lanes would have to wait for each other.
    const int lanes =
        general_ || stage.has(TermKind::loop) ? 1 : std::clamp(profile_.vector_bytes / work_.widest_access, 1, 16);
    lanes_ = tuned_or(tuning_.lanes, lanes, lanes);
  }

  Launch run() {
    if (order_.columns.empty()) {
      const auto transposition = general_ ? std::nullopt : find_transposition(stage_, order_.rows);
      return transposition ? tiles(*transposition) : map();
    }
    Launch launch{flatten(stage_, {}, order_.rows, order_.columns, context_.fit), {.skeleton = Skeleton::gpu_rows}};
    const std::optional<int> team = requested_team(launch.stage);
    if (!team && suits_short_rows(launch.stage)) {
      short_rows(launch);
    } else if ((order_.rows_are_innermost || shares_loads()) && !team) {
      across(launch);
    } else {
      along(launch, team);
    }
    Schedule& schedule = launch.schedule;
    const int subgroup = profile_.supports(Feature::subgroup_shuffle) ? profile_.subgroup_size : 1;
    schedule.subgroup = schedule.threads % subgroup == 0 ? subgroup : 1;
    return launch;
  }

 private:
  [[nodiscard]] int threads_or(int usual) const {
    return tuned_or(tuning_.threads, most_threads_, std::min(usual, most_threads_));
  }

  [[nodiscard]] bool shares_loads() const {
    return !general_ && takes_all_pairs(stage_) && extent_of(stage_, order_.rows).value >= many_rows;
  }

  /// The widest vector that divides `length`.
  [[nodiscard]] int lanes_dividing(std::int64_t length) const { return power_dividing(length, lanes_); }

  [[nodiscard]] std::optional<int> requested_team(const Stage& flat) const {
    if (context_.row_schedule == nullptr || general_) return std::nullopt;
    const auto* choice =
        context_.row_schedule->resolve({flat.axes[row_axis].extent.value, flat.axes[column_axis].extent.value});
    if (choice == nullptr) return std::nullopt;
    if (choice->front() > profile_.limits.threads_per_group) {
      fail(ErrorCode::capability_mismatch, "row schedule \"", context_.row_schedule->text(), "\" for \"",
           context_.kernel_name, "\" asks for ", choice->front(), " threads, but a group on ", profile_.identity,
           " has at most ", profile_.limits.threads_per_group);
    }
    return static_cast<int>(choice->front());
  }

  [[nodiscard]] Launch map() const {
    Launch launch{flatten(stage_, {}, {}, order_.rows, context_.fit), {.skeleton = Skeleton::gpu_map}};
    Schedule& schedule = launch.schedule;
    const Size length = launch.stage.axes[column_axis].extent;
    const bool loops = stage_.has(TermKind::loop);
    // Small groups spread a few long loops evenly over the device.
    schedule.threads = threads_or(!loops || general_ ? 256 : length.value < device_threads_ ? 64 : 128);
    schedule.lanes = length.value < lanes_ ? 1 : lanes_;
    const bool large = !general_ && length.value >= (loops ? 16 : 4) * device_threads_ * schedule.lanes;
    const int step_bytes = schedule.lanes * work_.widest_access;
    // A gather waits for memory twice, for the index and for the element.
    const int bytes_in_flight = gathers(stage_) ? 32 : 16;
    // Groups whose loops end at once finish faster than a device starts others, so very many are made fewer.
    const int most_unroll = !large ? 1 : !loops ? 4 : profile_.limits.loop_iterations == 0 ? 2 : 1;
    schedule.unroll = tuned_or(tuning_.unroll, 8, std::clamp(bytes_in_flight / step_bytes, 1, most_unroll));
    if (scatters_lanes(launch.stage, schedule.lanes)) {
      schedule.lanes = 1;
      schedule.unroll = tuned_or(tuning_.unroll, 8, 4);
    }
    schedule.ragged = schedule.lanes > 1 && (!length.fixed || length.value % schedule.lanes != 0);
    set_piece_length(launch, {schedule.threads * schedule.lanes * schedule.unroll});
    return launch;
  }

  [[nodiscard]] Launch tiles(const Transposition& axes) const {
    Launch launch{flatten(stage_, axes.batch, axes.rows, axes.columns, context_.fit),
                  {.skeleton = Skeleton::gpu_tiles}};
    Schedule& schedule = launch.schedule;
    schedule.transposed = transposed_loads(launch.stage);
    const std::int64_t rows = launch.stage.axes[row_axis].extent.value;
    const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
    const auto point_bytes = static_cast<std::int64_t>(schedule.transposed.size()) * work_.widest_access;
    const bool large = std::min(rows, columns) >= 64 && work_.points >= 16.0 * static_cast<double>(device_threads_);
    int tile = std::max(tuned_or(tuning_.tile, 64, large ? 64 : 32), 16);
    while (tile * (tile + 1) * point_bytes > std::min<std::int64_t>(profile_.limits.shared_bytes, 40 << 10)) tile /= 2;
    schedule.tile = tile;
    schedule.lanes = std::min(lanes_dividing(rows | columns), 4);
    schedule.threads =
        std::clamp(threads_or(tile * tile > 2048 * schedule.lanes ? 512 : 256), tile, tile * tile / schedule.lanes);
    schedule.unroll = tile * tile / schedule.lanes / schedule.threads;
    set_rows_per_group(launch, {tile});
    set_piece_length(launch, {tile});
    return launch;
  }

  /// Rows of a fixed length that vectors do not divide can still move as vectors, several rows at a time.
  [[nodiscard]] bool suits_short_rows(const Stage& flat) const {
    const Size columns = flat.axes[column_axis].extent;
    if (!columns.fixed || columns.value % lanes_ == 0 || columns.value * lanes_ > 48 || flat.phase_count() == 0 ||
        flat.axes[row_axis].extent.value < many_rows)
      return false;
    int blocks = 0;
    bool is_aligned = true;
    const auto note = [&](const View& view, TermId position) {
      if (!lies_end_to_end(flat, position)) return;
      ++blocks;
      is_aligned = is_aligned && view.alignment >= lanes_ * size_of(view.dtype);
    };
    for (const Term& term : flat.terms) {
      if (term.kind == TermKind::load) note(flat.views[term.payload], term.operands[0]);
    }
    for (const Store& store : flat.stores) note(flat.views[store.view], store.position);
    return blocks > 0 && is_aligned;
  }

  void short_rows(Launch& launch) const {
    Schedule& schedule = launch.schedule;
    schedule.across = schedule.resident = true;
    schedule.lanes = lanes_;
    schedule.tile = static_cast<int>(launch.stage.axes[column_axis].extent.value);
    // Each store may pass through shared memory.
    const std::int64_t bytes = std::ssize(launch.stage.stores) * schedule.tile * lanes_ * work_.widest_access;
    schedule.threads = power_below(profile_.limits.shared_bytes / bytes, threads_or(128));
    set_rows_per_group(launch, {schedule.threads * lanes_});
  }

  /// Teams run along their rows. A row that fits the registers of a team is read once.
  void along(Launch& launch, std::optional<int> requested) const {
    Schedule& schedule = launch.schedule;
    const std::int64_t rows = launch.stage.axes[row_axis].extent.value;
    const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
    const int lanes = lanes_dividing(columns);
    const std::int64_t vectors = columns / lanes;
    const int most_elements = resident_elements(work_);

    const int share = tuned_or(tuning_.unroll, 16, std::clamp(most_elements / 2 / lanes, 1, 8));
    // A team spans two cache lines, unless its row is within one sector: then neighbouring threads share their lines
    // anyway.
    const bool tiny = columns * work_.widest_access <= 32;
    const int whole_lines = tiny ? 1 : power_above(vectors, std::max(256 / (lanes * work_.widest_access), 1));
    const int to_fill_device =
        power_above(std::min(vectors, device_threads_ / 4 / std::max<std::int64_t>(rows, 1)), 256);
    int team = requested.value_or(
        std::min(std::max({power_above(divide_up(vectors, share), 512), whole_lines, to_fill_device}), most_threads_));
    if (!requested && divide_up(vectors, team) * lanes > most_elements) team = most_threads_;

    const std::int64_t steps = divide_up(vectors, team);
    if (!general_ && steps * lanes <= most_elements && steps <= 16) {
      schedule.resident = true;
      schedule.lanes = lanes;
      schedule.unroll = static_cast<int>(steps <= 4 ? steps : round_up(steps, steps <= 8 ? 2 : 4));
      schedule.ragged = vectors != std::int64_t{team} * schedule.unroll;
      schedule.team = team;
      schedule.threads = requested ? team : std::max(team, threads_or(128));
      set_rows_per_group(launch, {schedule.threads / team});
      return;
    }
    const bool fills_device = rows * most_threads_ >= device_threads_ / 2 && !general_;
    schedule.threads = requested.value_or(threads_or(fills_device || !context_.may_split ? 512 : 256));
    // Code for any layout must also be fair to many short rows.
    schedule.team = general_ ? std::min(schedule.threads, 8) : schedule.threads;
    schedule.lanes = rows == 1 ? lanes_ : lanes;
    schedule.ragged = schedule.lanes > 1 && rows == 1;
    schedule.unroll = tuned_or(tuning_.unroll, 16, general_ ? 1 : schedule.lanes == 1 ? 8 : 4);
    set_rows_per_group(launch, {schedule.threads / schedule.team});
    divide_long_rows(launch, schedule.lanes);
    if (general_ || schedule.pieces == Size{1} || !can_recentre(launch.stage)) return;

    // Pieces that fit the registers take the first two phases in one pass over memory.
    schedule.lanes = lanes;
    make_pieces_resident(launch, work_, tuning_);
  }

  /// Neighbouring threads take neighbouring rows, and a team's members take turns at the columns.
  void across(Launch& launch) const {
    Schedule& schedule = launch.schedule;
    const std::int64_t rows = launch.stage.axes[row_axis].extent.value;
    const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
    schedule.across = true;
    schedule.threads = threads_or(256);
    // Where lanes share loads it pays to fill them, and the last vector then repeats some rows of the one before.
    const bool may_repeat = shares_loads() && !stage_.runs_in_place() && tuning_.tile != 1 && schedule.threads > 1;
    schedule.lanes = std::min(may_repeat ? lanes_ : lanes_dividing(rows), 4);
    const int usual = power_above(rows / schedule.lanes, tuned_or(tuning_.tile, 256, 32));
    const std::optional<int> narrow = narrow_width(launch, usual);
    if (narrow) schedule.threads = threads_or(std::max(power_above(columns * *narrow / 8, 1024), 128));
    const int side_by_side = std::min(narrow.value_or(usual), schedule.threads);
    const bool rows_fill_device = rows / schedule.lanes >= device_threads_ && columns <= longest_plain_sum;
    schedule.team = rows_fill_device ? 1 : power_above(divide_up(columns, 4), schedule.threads / side_by_side);
    set_rows_per_group(launch, {schedule.threads / schedule.team * schedule.lanes});

    const std::int64_t steps = divide_up(columns, schedule.team);
    schedule.resident =
        steps * schedule.lanes * std::max(work_.widest_value, 4) <= most_resident_elements * 4 && steps <= 8;
    schedule.ragged = schedule.resident;
    if (schedule.resident) {
      schedule.unroll = power_above(steps, 8);
      return;
    }
    // Each of many sums has loads of its own, whose registers would leave room for few threads.
    const int most_unroll = std::max(power_below(32 / std::ssize(launch.stage.reductions(0)), 8), 2);
    schedule.unroll =
        tuned_or(tuning_.unroll, 16, std::min(most_unroll, schedule.lanes == 1 || shares_loads() ? 8 : 4));
    choose_runs(launch);
    divide_long_rows(launch, 1, narrow.has_value());
  }

  /// What all lanes share can be loaded as a vector along the columns, if a member takes those in runs.
  void choose_runs(Launch& launch) const {
    const Stage& flat = launch.stage;
    const int run = std::min(launch.schedule.unroll, 4);
    const auto is_one_vector = [&](const Term& term) {
      return term.kind == TermKind::load && run_alignment(flat, term, run) == run * size_of(term.dtype);
    };
    if (general_ || run == 1 || std::ranges::none_of(flat.terms, is_one_vector)) return;
    launch.schedule.depth = run;
    launch.schedule.ragged = flat.axes[column_axis].extent.value % run != 0;
  }

  /// Where rows are few, groups of fewer vectors than the `usual`, down to a sector, can keep them whole. That pays
  /// unless such a group would take longer than the further launches of a split.
  [[nodiscard]] std::optional<int> narrow_width(const Launch& launch, int usual) const {
    const int lanes = launch.schedule.lanes;
    const std::int64_t vectors = divide_up(launch.stage.axes[row_axis].extent.value, lanes);
    if (tuning_.tile != 0 || shares_loads() || profile_.emulated ||
        divide_up(vectors, usual) >= 2 * profile_.compute_units)
      return std::nullopt;
    const int vector_bytes = lanes * work_.widest_access;
    const int width =
        std::min(usual, std::max(power_below(vectors / profile_.compute_units, usual), 32 / vector_bytes));
    const bool fills_device = 2 * divide_up(vectors, width) >= profile_.compute_units;
    const std::int64_t bytes = launch.stage.axes[column_axis].extent.value * width * vector_bytes;
    const std::int64_t most_bytes = longest_whole_bytes * (fills_device ? 4 : 1) * launch.stage.phase_count();
    return bytes <= most_bytes || !context_.may_split ? std::optional(width) : std::nullopt;
  }

  void divide_long_rows(Launch& launch, int column_lanes, bool stays_whole = false) const {
    Schedule& schedule = launch.schedule;
    const std::int64_t columns = launch.stage.axes[column_axis].extent.value;
    const std::int64_t step = std::int64_t{schedule.team} * column_lanes * schedule.unroll;
    const std::int64_t threads = schedule.row_blocks.value * schedule.threads;
    const bool one_pass = launch.stage.phase_count() == 1 && work_.bytes_written < work_.points;

    std::int64_t pieces = 1;
    if (!stays_whole && threads < (one_pass ? device_threads_ : device_threads_ / 4)) {
      // Whole vectors across the rows keep memory busy with few groups, which leave few sums to add up.
      const bool needs_few = schedule.across && schedule.lanes == 4 && !shares_loads();
      const std::int64_t groups = std::int64_t{profile_.compute_units} * tuning_.waves_or(needs_few ? 4 : 32);
      const std::int64_t worthwhile = columns / std::max(step, std::int64_t{schedule.team} * shortest_split_share);
      pieces = worthwhile < 4 ? 1 : std::min(divide_up(groups, schedule.row_blocks.value), worthwhile);
    }
    if (const std::int64_t limit = profile_.limits.loop_iterations; limit != 0) {
      // Half of the limit is left for tails and for loops inside math functions.
      pieces = std::max(pieces, divide_up(divide_up(columns, step) * (launch.stage.phase_count() + 1), limit / 2));
    }
    if (context_.may_split) divide_columns(launch, pieces, step, context_.fit);
    const std::int64_t length = schedule.pieces == Size{1} ? columns : schedule.piece_length.value;
    schedule.compensated = general_ || length > longest_plain_sum * step;
  }

  const Stage& stage_;
  const ScheduleContext& context_;
  const DeviceProfile& profile_;
  const Tuning& tuning_;
  Work work_;
  AxisOrder order_;
  int most_threads_;
  std::int64_t device_threads_;
  bool general_;
  int lanes_ = 1;
};

}  // namespace

void make_pieces_resident(Launch& launch, const Work& work, const Tuning& tuning) {
  Schedule& schedule = launch.schedule;
  const int vectors = std::max(resident_elements(work) / schedule.lanes, 1);
  schedule.resident = true;
  schedule.unroll = tuned_or(tuning.unroll, vectors, std::min(vectors, 16));
  schedule.compensated = false;
  set_piece_length(launch, {std::int64_t{schedule.team} * schedule.lanes * schedule.unroll});
  schedule.ragged = launch.stage.axes[column_axis].extent.value % schedule.piece_length.value != 0;
}

Launch schedule_for_groups(const Stage& stage, const ScheduleContext& context) {
  return GroupScheduler(stage, context).run();
}

}  // namespace accy::jit
