// Steps are as long as the registers allow: a group has all of a step's loads in flight while it waits for others, and
// the fewer pieces there are, the shorter the walk back over them.
#include "jit/schedule/scan_groups.hpp"

#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/scans.hpp"
#include "jit/schedule/work.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

/// The 32-bit registers of a thread that hold the elements of a step.
constexpr int registers_per_step = 32;
/// More items than this, where a user asks for them, take several steps.
constexpr int most_items_per_step = 64;
constexpr int most_chunks = 16;
/// Pieces that load less than this finish faster than a subgroup walks back over them.
constexpr int bytes_per_piece = 32 << 10;
/// Fewer groups than this for each compute unit leave memory idle.
constexpr int groups_to_fill_unit = 4;
/// Far longer than a running group takes to load its piece.
constexpr int patience = 256;
/// On a device that limits loops, the most groups that run at once, each of which may stall in turn.
constexpr int most_stalled_groups = 64;

/// The registers that each point takes while a group waits: the tuple, and what producers and consumers share.
int registers_per_point(const Stage& stage) {
  const auto elements = ScanParts(scan_of(stage)).elements;
  const auto registers = [&](TermId term) { return std::max(size_of(stage[term].dtype) / 4, 1); };
  std::vector<bool> produced(stage.terms.size());
  std::vector<bool> consumed(stage.terms.size());
  int count = 0;
  for (const TermId element : elements) {
    produced[element] = true;
    count += registers(element);
  }
  for (const Store& store : stage.stores) consumed[store.value] = true;
  for (auto id = static_cast<TermId>(stage.terms.size()); id-- > 0;) {
    const Term& term = stage[id];
    if (term.kind == TermKind::scan || term.kind == TermKind::position || (term.axes & stage.columns()) == 0) continue;
    count += produced[id] && consumed[id] ? registers(id) : 0;
    term.for_each_input([&](TermId input) {
      produced[input] = produced[input] || produced[id];
      consumed[input] = consumed[input] || (consumed[id] && !produced[id]);
    });
  }
  return count;
}

class ScanScheduler {
 public:
  ScanScheduler(const Stage& stage, const ScheduleContext& context, bool may_look_back)
      : context_(context),
        profile_(context.profile),
        tuning_(context.tuning),
        work_(measure(stage)),
        order_(order_axes(stage, context.fit)),
        launch_{flatten(stage, {}, order_.rows, order_.columns, context.fit), {.skeleton = Skeleton::gpu_scan}},
        schedule_(launch_.schedule),
        rows_(launch_.stage.axes[row_axis].extent.value),
        columns_(launch_.stage.axes[column_axis].extent.value),
        most_threads_(power_below(profile_.limits.threads_per_group, 1024)),
        items_(power_below(registers_per_step / registers_per_point(stage), registers_per_step)),
        may_look_back_(may_look_back) {
    const int lanes = std::clamp(profile_.vector_bytes / work_.widest_access, 1, items_);
    lanes_ = tuned_or(tuning_.lanes, lanes, lanes);
  }

  Launch run() {
    const ScheduleText::Numbers* request =
        context_.scan_schedule != nullptr ? context_.scan_schedule->resolve({rows_ * columns_}) : nullptr;
    if (context_.fit == Fit::any_layout) {
      any_layout();
    } else if (request != nullptr) {
      as_requested(request->front(), request->back());
    } else if (order_.rows_are_innermost) {
      across();
    } else {
      along();
    }
    schedule_.compensated = !schedule_.resident || schedule_.ledger;
    return std::move(launch_);
  }

 private:
  [[nodiscard]] int threads_or(int usual) const {
    return tuned_or(tuning_.threads, most_threads_, std::min(usual, most_threads_));
  }

  [[nodiscard]] std::int64_t step() const {
    return std::int64_t{schedule_.team} * schedule_.unroll * (schedule_.across ? 1 : schedule_.lanes);
  }

  void set_threads(int threads, int team) {
    const int subgroup = profile_.supports(Feature::subgroup_shuffle) ? profile_.subgroup_size : 1;
    schedule_.threads = threads;
    schedule_.team = team;
    schedule_.subgroup = threads % subgroup == 0 ? subgroup : 1;
    set_rows_per_group(launch_, {threads / team * (schedule_.across ? schedule_.lanes : 1)});
  }

  /// A lone row is aligned whatever its length, and ends in a tail. Many rows are aligned only to what divides it.
  void set_lanes_along(int most) {
    schedule_.lanes = rows_ == 1 && columns_ >= most ? most : power_dividing(std::max<std::int64_t>(columns_, 1), most);
    schedule_.ragged = rows_ == 1 && schedule_.lanes > 1;
  }

  bool try_one_step() {
    schedule_.resident = columns_ > 0 && columns_ <= step();
    return schedule_.resident;
  }

  bool try_look_back() {
    const std::int64_t turns_per_stall = patience + step() / (std::int64_t{schedule_.subgroup} * schedule_.lanes);
    const std::int64_t limit = profile_.limits.loop_iterations;
    if (!may_look_back_ || (limit != 0 && turns_per_stall * most_stalled_groups > limit)) return false;
    // lavapipe keeps a loop going for the unused lanes of a subgroup, which read no record and so would walk past all.
    if (profile_.emulated && schedule_.threads % profile_.subgroup_size != 0) return false;
    schedule_.resident = true;
    schedule_.ledger.emplace().patience = profile_.supports(Feature::forward_progress) ? 0 : patience;
    set_piece_length(launch_, {step()});
    schedule_.ledger->lead = pieces_to_fetch_ahead();
    return true;
  }

  /// As many as fill a tenth of the cache, for rows that are many times that long and come from memory.
  [[nodiscard]] int pieces_to_fetch_ahead() const {
    const auto cache = static_cast<double>(profile_.last_level_bytes);
    const double point_bytes = std::max(work_.bytes_read / std::max(work_.points, 1.0), 1.0);
    // Narrow positions have room for this much past their end.
    const auto columns = static_cast<std::int64_t>(std::min(cache / 10 / point_bytes, 0x1p23));
    return work_.bytes_read > cache / 2 && columns_ >= 4 * columns ? static_cast<int>(columns / step()) : 0;
  }

  /// Half of a device's limit on loops is left for those inside math functions.
  [[nodiscard]] std::int64_t most_steps() const {
    return profile_.limits.loop_iterations != 0 ? profile_.limits.loop_iterations / 2 : INT64_MAX;
  }

  /// Rows stay whole if they fill the device, since a scan that is divided this way reads its input twice.
  void divide_long_rows() {
    const std::int64_t steps = divide_up(columns_, step());
    const std::int64_t groups = schedule_.row_blocks.value;
    const bool reads_once = kind_of(scan_of(launch_.stage)) == ir::ScanKind::total;
    const std::int64_t enough = std::int64_t{profile_.compute_units} * (reads_once ? groups_to_fill_unit * 4 : 2) / 4;
    const std::int64_t wanted = std::int64_t{profile_.compute_units} * tuning_.waves_or(16);
    const std::int64_t pieces = groups < enough && steps > 4 ? divide_up(wanted, groups) : 1;
    if (context_.may_split)
      divide_columns(launch_, std::max(pieces, divide_up(steps, most_steps())), step(), context_.fit);
  }

  void any_layout() {
    set_threads(threads_or(256), threads_or(256));
    schedule_.unroll = std::min(items_, 4);
    schedule_.ragged = false;
    divide_long_rows();
  }

  void as_requested(std::int64_t threads, std::int64_t items) {
    const auto refuse = [&](std::int64_t asked, std::string_view what, std::int64_t most) {
      fail(ErrorCode::capability_mismatch, "scan schedule \"", context_.scan_schedule->text(), "\" for \"",
           context_.kernel_name, "\" asks for ", asked, what, ", but a group on ", profile_.identity, " has at most ",
           most);
    };
    if (threads > profile_.limits.threads_per_group) refuse(threads, " threads", profile_.limits.threads_per_group);
    set_threads(static_cast<int>(threads), static_cast<int>(threads));
    const std::int64_t shared_bytes = (threads / schedule_.subgroup + 16) * tuple_bytes(launch_.stage);
    if (shared_bytes > profile_.limits.shared_bytes)
      refuse(shared_bytes, " shared bytes", profile_.limits.shared_bytes);

    set_lanes_along(power_dividing(items, lanes_));
    if (items <= most_items_per_step && columns_ > 0) {
      schedule_.unroll = static_cast<int>(items / schedule_.lanes);
      if (try_one_step() || try_look_back()) return;
    } else {
      schedule_.unroll = std::min(items_ / schedule_.lanes, most_chunks);
    }
    const std::int64_t length = threads * std::min(items, round_up(columns_ + 1, schedule_.lanes));
    const std::int64_t steps = divide_up(std::min(length, columns_), step());
    if (steps > most_steps()) refuse(steps, " steps", most_steps());
    if (length < columns_) set_piece_length(launch_, {length, false});
  }

  void along() {
    set_lanes_along(lanes_);
    const int lanes = schedule_.lanes;
    const int most_unroll = std::min(items_ / lanes, most_chunks);
    const double bytes_per_thread = most_unroll * lanes * work_.bytes_read / std::max(work_.points, 1.0);
    const int threads = threads_or(256 * bytes_per_thread < bytes_per_piece ? 512 : 256);
    const std::int64_t vectors = divide_up(columns_, lanes);
    if (vectors <= std::int64_t{threads} * most_unroll) {
      const int whole_line = power_above(vectors, std::max(128 / (lanes * work_.widest_access), 1));
      const int share = tuned_or(tuning_.unroll, most_unroll, std::min(most_unroll, std::max(8 / lanes, 4)));
      const int team = std::min(std::max(power_above(divide_up(vectors, share), threads), whole_line), threads);
      set_threads(std::max(team, threads_or(128)), team);
      schedule_.unroll = power_above(divide_up(vectors, team), most_unroll);
      try_one_step();
      return;
    }
    set_threads(threads, threads);
    schedule_.unroll = tuned_or(tuning_.unroll, std::max(most_items_per_step / lanes, 1), most_unroll);
    // Clearing a ledger takes about as long as two steps.
    if (!try_one_step() && (columns_ <= 2 * step() || !try_look_back())) divide_long_rows();
  }

  /// Neighbouring threads take neighbouring rows, and each member of a team takes a few consecutive columns.
  void across() {
    schedule_.across = true;
    schedule_.ragged = false;
    const int threads = threads_or(256);
    const auto fitting_lanes = profile_.limits.shared_bytes / 2 / (threads * tuple_bytes(launch_.stage));
    schedule_.lanes = power_dividing(rows_, power_below(fitting_lanes, std::min(lanes_, 4)));
    const std::int64_t vectors = rows_ / schedule_.lanes;
    const int unroll = tuned_or(tuning_.unroll, most_chunks, std::min(items_ / schedule_.lanes, most_chunks));
    // Where rows are few, a group takes only as many as fill a cache line, and a larger team takes more columns.
    const int whole_line = std::max(128 / (schedule_.lanes * work_.widest_access), 1);
    const std::int64_t share = vectors / (std::int64_t{profile_.compute_units} * groups_to_fill_unit);
    const int side_by_side = tuned_or(tuning_.tile, threads, std::max(power_below(share, threads), whole_line));
    const int team =
        power_above(divide_up(columns_, unroll), threads / power_above(vectors, std::min(side_by_side, threads)));
    set_threads(threads, team);
    schedule_.unroll = power_above(divide_up(columns_, team), unroll);
    if (!try_one_step()) divide_long_rows();
  }

  const ScheduleContext& context_;
  const DeviceProfile& profile_;
  const Tuning& tuning_;
  Work work_;
  AxisOrder order_;
  Launch launch_;
  Schedule& schedule_;
  std::int64_t rows_;
  std::int64_t columns_;
  int most_threads_;
  int items_;  ///< The points that a thread keeps in registers.
  int lanes_ = 1;
  bool may_look_back_;
};

}  // namespace

Launch scan_in_groups(const Stage& stage, const ScheduleContext& context, bool may_look_back) {
  return ScanScheduler(stage, context, may_look_back).run();
}

}  // namespace accy::jit
