// The CPU's map and row pipeline: for each row, one sweep for each phase of reductions and one for the stores.
#include <algorithm>

#include "jit/skeletons/cpu_fetcher.hpp"
#include "jit/skeletons/cpu_tiles.hpp"
#include "jit/skeletons/cpu_write_buffer.hpp"
#include "jit/skeletons/reducer.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {
namespace {

/// Work that is dearer than this, in additions, is kept for later sweeps rather than done again.
constexpr int worth_keeping = 10;
constexpr std::size_t most_kept = 4;
/// Wide steps that are summed plainly before they join a compensated total.
constexpr int block_steps = 16;
/// How far ahead a row that the data picks is asked for, since the hardware cannot foresee it.
constexpr int gathered_rows_ahead = 8;
/// A row of so many elements is read at the schedule's `streams` places in turn.
constexpr int shortest_streamed_row = 1 << 15;

/// A value that one sweep leaves in scratch memory for later ones.
struct Kept {
  TermId term;
  int sweep;
  kir::MemoryId memory;
};

std::vector<TermId> roots_of_sweep(const Stage& stage, int sweep) {
  std::vector<TermId> roots;
  for (const TermId reduction : stage.reductions(sweep)) roots.push_back(stage[reduction].operands[0]);
  for (const Store& store : stage.stores) {
    if (sweep == stage.phase_count()) roots.push_back(store.value);
  }
  return roots;
}

std::vector<Kept> choose_kept(Frame& frame) {
  const Stage& stage = frame.stage;
  std::vector<int> cost(stage.terms.size());
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    const Term& term = stage[id];
    if (!has_axis(term.axes, column_axis) || term.levels != 0) continue;
    if (term.kind == TermKind::project) cost[id] = worth_keeping;
    if (term.kind == TermKind::load && stage.factor(term.operands[0], column_axis) != Size{1} &&
        std::ranges::count(frame.schedule.transposed, id) == 0)
      cost[id] = worth_keeping;
    if (term.kind != TermKind::compute) continue;
    cost[id] = info(term.op).cost;
    term.for_each_input([&](TermId input) { cost[id] = std::min(cost[id] + cost[input], worth_keeping); });
  }

  std::vector<Kept> kept;
  std::vector<std::optional<int>> first_sweep(stage.terms.size());
  for (int sweep = 0; sweep <= stage.phase_count(); ++sweep) {
    std::vector<bool> needed(stage.terms.size());
    for (const TermId root : roots_of_sweep(stage, sweep)) needed[root] = true;
    for (auto id = static_cast<TermId>(stage.terms.size()); id-- > 0;) {
      if (!needed[id] || !has_axis(stage[id].axes, column_axis) || std::ranges::count(kept, id, &Kept::term) != 0)
        continue;
      if (first_sweep[id] && cost[id] >= worth_keeping && kept.size() < most_kept) {
        kept.push_back({id, *first_sweep[id], frame.scratch(stage[id].dtype, block_room(frame.schedule))});
        continue;
      }
      first_sweep[id] = first_sweep[id].value_or(sweep);
      stage[id].for_each_input([&](TermId input) { needed[input] = true; });
    }
  }
  return kept;
}

class Rows {
 public:
  explicit Rows(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        share_(frame.share()),
        group_(frame, share_),
        fetcher_(frame, group_, share_) {
    if (frame.schedule.resident) kept_ = choose_kept(frame);
    if (frame.schedule.buffered) buffer_.emplace(frame, group_, share_, 1, most_buffered_columns);
    group_.hoist(0);
    for (const TermId load : frame.schedule.transposed) tiles_.emplace_back(frame, group_, share_, load);
  }

  void build() {
    const auto body = [&](Value position) {
      row_ = position;
      fetcher_.fetch_ends(position);
      Scope row = group_.at(row_axis, position);
      const int phases = frame_.stage.phase_count();
      for (int phase = 0; phase < phases; ++phase) reduce(row, phase);
      row.hoist(phases);
      const StoreValues row_values = row.compute_stores(false);
      if (row_values.size() < frame_.stage.stores.size()) store_columns(row);
      row.write(row_values);
    };
    if (buffer_) return buffer_->for_each_step(body);
    builder_.for_(share_.row_begin, share_.row_end, 1, body);
  }

 private:
  /// The scope of one step, with what comes from scratch memory defined and what goes there stored.
  Scope enter(const Scope& row, int sweep, const Step& step) {
    Scope scope = row.over(column_axis, step.first, step.lanes, step.mask);
    for (const TransposedTile& tile : tiles_) tile.define(scope, row_, step.first);
    for (const Kept& kept : kept_) {
      if (kept.sweep < sweep) scope.define(kept.term, builder_.load(kept.memory, step.first, step.lanes));
    }
    for (const Kept& kept : kept_) {
      if (kept.sweep == sweep)
        builder_.store(kept.memory, step.first, builder_.splat(scope.value(kept.term), step.lanes));
    }
    if (sweep == 0) fetch_gathered(step);
    return scope;
  }

  /// The second sweep of a resident row finds it in the cache, which leaves memory free to bring the next.
  void fetch_ahead(const Scope& used, int sweep, const Step& step) const {
    if (!frame_.schedule.resident) return fetcher_.fetch_after(used, row_, step);
    if (sweep == 1) fetcher_.fetch_all(row_, step);
  }

  /// Positions that are not `direct` may take loads to work out, so the row must exist.
  void fetch_gathered(const Step& step) {
    const Scope next_row = group_.at(row_axis, minimum(row_ + gathered_rows_ahead, share_.row_end - 1));
    Scope next = next_row.over(column_axis, step.first, step.lanes, step.mask);
    const Stage& stage = frame_.stage;
    for (TermId id = 0; id < stage.terms.size(); ++id) {
      const Term& term = stage[id];
      if (term.kind == TermKind::load && has_axis(term.axes, row_axis) && term.levels == 0 && term.phase == 0 &&
          !stage.is_direct(term.operands[0]) && stage.factor(term.operands[0], column_axis) == Size{1}) {
        next.prefetch(id);
      }
    }
  }

  void reduce(Scope& row, int phase) {
    row.hoist(phase);
    const std::vector<Reducer> reducers = reducers_of(frame_, phase);
    const int wide = wide_lanes(frame_.schedule);
    const auto gather_into = [&](const std::vector<Carried>& partials) {
      return [&](const Step& step) {
        Scope scope = enter(row, phase, step);
        for (std::size_t k = 0; k < reducers.size(); ++k) {
          partials[k].set(reducers[k].combine(partials[k].get(), reducers[k].element(scope, step.mask)));
        }
        fetch_ahead(scope, phase, step);
      };
    };

    const Value middle = wide_end(frame_, share_.column_begin, share_.column_end);
    const auto totals = carry(reducers, [&](const Reducer& reducer) { return reducer.start_total(wide); });
    if (frame_.schedule.compensated) {
      // A block takes one run from each stream.
      const Value length = middle - share_.column_begin;
      const Value is_long = length >= shortest_streamed_row;
      const int size = block_steps * wide;
      const int streams = frame_.schedule.streams;
      const Value run = where(is_long, frame_.index(size / streams), size);
      const Value stream = where(
          is_long, builder_.unchecked(ir::Op::divide, (length + (size - 1)) & -size, frame_.index(streams)), length);
      builder_.for_(share_.column_begin, share_.column_begin + stream, run, [&](Value first) {
        const auto block = carry(reducers, [&](const Reducer& reducer) { return reducer.identity(wide); });
        builder_.for_(first, middle, stream,
                      [&](Value at) { sweep_wide(frame_, at, minimum(at + run, middle), gather_into(block)); });
        for (std::size_t k = 0; k < reducers.size(); ++k) {
          totals[k].set(reducers[k].add_to_total(totals[k].get(), block[k].get()));
        }
      });
    } else {
      sweep_wide(frame_, share_.column_begin, middle, gather_into(totals));
    }

    std::vector<Carried> rest;
    rest.reserve(reducers.size());
    for (std::size_t k = 0; k < reducers.size(); ++k) {
      rest.emplace_back(reducers[k].narrow(reducers[k].finish_total(totals[k].get()), frame_.schedule.lanes));
    }
    sweep_masked(frame_, middle, share_.column_end, gather_into(rest));
    for (std::size_t k = 0; k < reducers.size(); ++k) {
      row.define(reducers[k].term(), reducers[k].result(reducers[k].narrow(rest[k].get(), 1)));
    }
  }

  void store_columns(const Scope& row) {
    const StepBody body = [&](const Step& step) {
      Scope scope = enter(row, frame_.stage.phase_count(), step);
      const StoreValues values = scope.compute_stores(true);
      fetch_ahead(scope, frame_.stage.phase_count(), step);
      fetcher_.fetch_targets(values, row_, step);
      scope.write(buffer_ ? buffer_->take(values, row_, {step.first, step.lanes}) : values);
    };
    if (!frame_.schedule.peeled) return sweep(frame_, share_.column_begin, share_.column_end, body);

    const Store& leader = frame_.stage.stores.front();
    const Value position =
        row.over(column_axis, share_.column_begin, frame_.schedule.lanes).consecutive(leader.position);
    const Value head = elements_before_line(frame_, leader, position);
    const Value aligned = minimum(share_.column_begin + head, share_.column_end);
    sweep_masked(frame_, share_.column_begin, aligned, body);
    sweep(frame_, aligned, share_.column_end, body);
  }

  Frame& frame_;
  kir::Builder& builder_;
  Share share_;
  Scope group_;
  Fetcher fetcher_;
  std::vector<Kept> kept_;
  std::vector<TransposedTile> tiles_;
  std::optional<WriteBuffer> buffer_;
  Value row_;
};

}  // namespace

void build_cpu_rows(Frame& frame) { Rows(frame).build(); }

}  // namespace accy::jit
