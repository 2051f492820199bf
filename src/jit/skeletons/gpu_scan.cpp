// The GPU's scan: a team of threads takes a piece of a row, one step of many vectors at a time.
//
// The members that can shuffle form a run, which takes consecutive columns of the step: its threads take turns vector
// by vector, so accesses are wide and coalesced and nothing is transposed through shared memory. A step is scanned
// within each vector, across the run, along the run's vectors and across the runs, and stays in registers until the
// total of all that precedes it is known. Where lanes hold rows, a run is one thread.
#include <algorithm>
#include <optional>

#include "jit/skeletons/chunks.hpp"
#include "jit/skeletons/look_back.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/team_scan.hpp"

namespace accy::jit {
namespace {

class Scan {
 public:
  explicit Scan(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        schedule_(frame.schedule),
        look_back_(schedule_.ledger ? std::optional<LookBack>(frame) : std::nullopt),
        share_(frame.share(look_back_ ? look_back_->ticket() : Value{})),
        team_(frame),
        width_(schedule_.across ? 1 : std::min(schedule_.subgroup, schedule_.team)),
        lane_(team_.member() & (width_ - 1)),
        row_lanes_(schedule_.across ? schedule_.lanes : 1),
        column_lanes_(schedule_.across ? 1 : schedule_.lanes),
        whole_end_(share_.column_end & -column_lanes_),
        group_(frame, share_),
        scanner_(frame, group_),
        row_(team_.enter_row(group_, share_)) {}

  void build() {
    row_.scope.hoist(0);
    const Partial total = look_back_ ? one_step_of_many() : schedule_.resident ? one_step() : all_steps();
    builder_.if_(kir::both(equal(team_.member(), 0), row_.valid), [&] { finish_row(total); });
  }

 private:
  /// A step that is scanned as if the row began with it.
  struct Step {
    Value first;  ///< This thread's first column.
    std::vector<Chunk> chunks;
    std::vector<std::vector<Partial>> in_run;  ///< For each chunk and each of its columns.
    Scanned runs;
  };

  [[nodiscard]] Scope enter_columns(const Scope& outer, Value first, int lanes) const {
    return schedule_.across ? outer.at(column_axis, first) : outer.over(column_axis, first, lanes);
  }

  [[nodiscard]] Value column_of(const Step& step, int chunk) const {
    return step.first + chunk * width_ * column_lanes_;
  }

  /// For each column of a chunk, its total with those before it.
  std::vector<Partial> scan_chunk(const Partial& elements) {
    if (schedule_.across) return {elements};
    std::vector<Partial> totals;
    for (int lane = 0; lane < column_lanes_; ++lane) {
      const Partial element = each_part(elements, [&](Value part) { return builder_.extract(part, lane); });
      totals.push_back(lane == 0 ? element : scanner_.combine(totals.back(), element));
    }
    return totals;
  }

  Step scan_step(Value begin) {
    Step step;
    std::vector<Partial> elements;
    step.first = begin + ((team_.member() - lane_) * schedule_.unroll + lane_) * column_lanes_;
    for (int k = 0; k < schedule_.unroll; ++k) {
      const Value column = column_of(step, k);
      step.chunks.push_back(
          {enter_columns(row_.scope, minimum(column, whole_end_ - column_lanes_), column_lanes_), column < whole_end_});
      elements.push_back(scanner_.element(step.chunks.back().scope));
    }

    // In order, an assembler would put the last loads after the first shuffles, and so wait for memory twice.
    std::vector<Scanned> across_run(schedule_.unroll);
    step.in_run.resize(schedule_.unroll);
    for (int k = schedule_.unroll; k-- > 0;) {
      step.in_run[k] = scan_chunk(elements[k]);
      across_run[k] =
          scan_subgroup(scanner_, scanner_.or_identity(step.in_run[k].back(), step.chunks[k].valid), lane_, width_);
    }

    Partial run_total;
    const auto after_run = [&](const Partial& more) {
      return run_total.empty() ? more : scanner_.combine(run_total, more);
    };
    for (int k = 0; k < schedule_.unroll; ++k) {
      std::vector<Partial>& results = step.in_run[k];
      const Partial before = width_ == 1 && k > 0 ? run_total : after_run(across_run[k].before);
      for (Partial& result : results) result = scanner_.combine(before, result);
      if (scanner_.kind() == ir::ScanKind::exclusive) {
        results.pop_back();
        results.insert(results.begin(), before);
      }
      run_total = after_run(across_run[k].total);
    }
    step.runs = scan_runs(frame_, scanner_, team_, run_total, width_);
    return step;
  }

  void store_step(Step& step, const Partial& before_run) {
    if (scanner_.kind() == ir::ScanKind::total) return;
    const bool per_column = scanner_.stores_per_column();
    std::vector<Chunk> targets;
    for (int k = 0; k < schedule_.unroll; ++k) {
      std::vector<std::vector<Value>> lanes(before_run.size());
      for (const Partial& in_run : step.in_run[k]) {
        const Partial result = scanner_.combine(before_run, in_run);
        for (std::size_t part = 0; part < lanes.size(); ++part) lanes[part].push_back(result[part]);
      }
      Partial results;
      for (const std::vector<Value>& part : lanes) results.push_back(builder_.pack(part));
      auto& [scope, valid] = step.chunks[k];
      scanner_.define(scope, results);
      scope.compute_stores(per_column);
      // A valid chunk was not moved back, so no register need keep the column that it was moved to.
      targets.push_back({enter_columns(scope, column_of(step, k), column_lanes_), valid});
    }
    store_chunks(frame_, targets, per_column, row_.valid);
  }

  // Each of the three ways through a piece gives the total of the row up to the end of the piece's whole vectors.

  Partial one_step() {
    Step step = scan_step(share_.column_begin);
    store_step(step, step.runs.before);
    return step.runs.total;
  }

  Partial one_step_of_many() {
    Step step = scan_step(share_.column_begin);
    if (const int lead = schedule_.ledger.value().lead; lead != 0) {
      // Requests past the end of an allocation slow the whole scan severalfold.
      const Value column =
          share_.column_begin + (team_.member() + lead * schedule_.team) * (schedule_.unroll * column_lanes_);
      row_.scope.over(column_axis, minimum(column, frame_.extent(column_axis) - 2), 2).prefetch(Fetched::loads);
    }
    const Partial before = look_back_->total_before(scanner_, share_.piece, step.runs.total,
                                                    [&](Value begin, Value end) { return total_in_run(begin, end); });
    store_step(step, scanner_.combine(before, step.runs.before));
    return scanner_.combine(before, step.runs.total);
  }

  Partial all_steps() {
    const Carried total(scanner_.start_total(row_lanes_));
    const int length = schedule_.team * schedule_.unroll * column_lanes_;
    builder_.for_(share_.column_begin, whole_end_, length, [&](Value begin) {
      Step step = scan_step(begin);
      store_step(step, scanner_.combine(scanner_.finish_total(total.get()), step.runs.before));
      total.set(scanner_.add_to_total(total.get(), step.runs.total));
    });
    return scanner_.finish_total(total.get());
  }

  /// The total of whole vectors, by one run alone.
  Partial total_in_run(Value begin, Value end) {
    const Carried total(scanner_.start_total(1));
    builder_.for_(begin, end, std::int64_t{width_} * column_lanes_, [&](Value first) {
      Scope scope = enter_columns(row_.scope, first + lane_ * column_lanes_, column_lanes_);
      const Partial more = scan_subgroup(scanner_, scanner_.narrow(scanner_.element(scope)), lane_, width_).total;
      total.set(scanner_.add_to_total(total.get(), more));
    });
    return scanner_.finish_total(total.get());
  }

  /// One thread takes the columns that are too few for a vector, and stores a total.
  void finish_row(const Partial& so_far) {
    const Carried total(so_far);
    if (schedule_.ragged) {
      builder_.for_(whole_end_, share_.column_end, 1, [&](Value column) {
        Scope scope = enter_columns(row_.scope, column, 1);
        scanner_.advance(scope, total);
      });
    }
    if (scanner_.kind() == ir::ScanKind::total) scanner_.store(row_.scope, total.get());
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Schedule& schedule_;
  std::optional<LookBack> look_back_;
  Share share_;
  Team team_;
  int width_;   ///< Of a run.
  Value lane_;  ///< This thread's place in its run.
  int row_lanes_;
  int column_lanes_;
  Value whole_end_;
  Scope group_;
  Scanner scanner_;
  Chunk row_;
};

}  // namespace

void build_gpu_scan(Frame& frame) { Scan(frame).build(); }

}  // namespace accy::jit
