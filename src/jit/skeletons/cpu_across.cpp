// The CPU's reductions over axes that are far apart in memory. Each lane holds a row. A block of rows keeps its totals
// in scratch memory and takes a few columns at a time, so that memory is read in a few long runs.
#include <algorithm>

#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/skeletons/reducer.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {
namespace {

/// All pairs of two lists have no runs, so only the rounding error limits them.
int columns_at_a_time(const Stage& stage) { return takes_all_pairs(stage) ? longest_plain_sum : runs_at_a_time; }

/// The running total of one reduction for each row of the block.
struct Totals : PartialArray {
  Totals(Frame& frame, const Reducer& reducer)
      : PartialArray(frame, reducer.start_total(1), block_room(frame.schedule)), reducer(reducer) {}

  const Reducer reducer;
};

class Across {
 public:
  explicit Across(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        share_(frame.share()),
        group_(frame, share_),
        ahead_(columns_ahead(frame, share_)) {}

  void build() {
    group_.hoist(0);
    for (; phase_ < frame_.stage.phase_count(); ++phase_) reduce();

    if (frame_.stage.has_column_stores()) {
      for_columns(share_.column_begin, share_.column_end, [&](const Scope& rows, Value /*at*/, Value begin, Value end) {
        builder_.for_(begin, end, 1, [&](Value column) {
          if (frame_.schedule.prefetch) rows.at(column_axis, column + ahead_).prefetch(Fetched::loads_and_stores);
          Scope scope = rows.at(column_axis, column);
          scope.write(scope.compute_stores(true));
        });
      });
    }
    for_rows([&](Scope& rows, Value /*at*/) { rows.write(rows.compute_stores(false)); });
  }

 private:
  /// `at` is the first row's place in the block. The results of earlier phases are defined.
  void for_rows(const std::function<void(Scope& rows, Value at)>& body) {
    sweep(frame_, share_.row_begin, share_.row_end, [&](const Step& step) {
      Scope rows = group_.over(row_axis, step.first, step.lanes, step.mask);
      const Value at = step.first - share_.row_begin;
      for (const Totals& totals : finished_) {
        const Reducer& reducer = totals.reducer;
        rows.define(reducer.term(), reducer.result(reducer.finish_total(totals.load(at, step.lanes))));
      }
      rows.hoist(phase_);
      body(rows, at);
    });
  }

  void for_columns(Value first, Value last,
                   const std::function<void(const Scope& rows, Value at, Value begin, Value end)>& body) {
    const int count = columns_at_a_time(frame_.stage);
    builder_.for_(first, last, count, [&](Value begin) {
      const Value end = minimum(begin + count, last);
      for_rows([&](const Scope& rows, Value at) { body(rows, at, begin, end); });
    });
  }

  /// A whole run of the schedule's `depth` is unrolled.
  void for_each_column(Value begin, Value end, const std::function<void(Value)>& body) {
    const int depth = frame_.schedule.depth;
    const auto singly = [&] { builder_.for_(begin, end, 1, body); };
    if (depth == 0) return singly();
    const auto unrolled = [&] {
      for (int k = 0; k < depth; ++k) body(begin + k);
    };
    builder_.if_(equal(end - begin, depth), unrolled, singly);
  }

  void for_block(const StepBody& body) { sweep_wide(frame_, frame_.index(0), share_.row_end - share_.row_begin, body); }

  /// Combines the elements of some columns into `sums`.
  void take(Value first, Value last, const std::vector<Reducer>& reducers, const std::vector<PartialArray>& sums) {
    for_columns(first, last, [&](const Scope& rows, Value at, Value begin, Value end) {
      const auto partials = carry(reducers, [&](const Reducer& reducer) { return reducer.identity(rows.lanes()); });
      for_each_column(begin, end, [&](Value column) {
        if (frame_.schedule.prefetch) rows.at(column_axis, column + ahead_).prefetch(Fetched::loads);
        Scope scope = rows.at(column_axis, column);
        for (std::size_t k = 0; k < reducers.size(); ++k) {
          partials[k].set(reducers[k].take(partials[k].get(), scope));
        }
      });
      for (std::size_t k = 0; k < reducers.size(); ++k)
        sums[k].store(at, reducers[k].combine(sums[k].load(at, rows.lanes()), partials[k].get()));
    });
  }

  void reduce() {
    const std::vector<Reducer> reducers = reducers_of(frame_, phase_);
    std::vector<Totals> running;
    running.reserve(reducers.size());
    for (const Reducer& reducer : reducers) running.emplace_back(frame_, reducer);
    for_block([&](const Step& step) {
      for (const Totals& totals : running) totals.store(step.first, totals.reducer.start_total(step.lanes));
    });
    if (frame_.schedule.compensated) {
      take_by_stretches(reducers, running);
    } else {
      take(share_.column_begin, share_.column_end, reducers, {running.begin(), running.end()});
    }
    for (const Totals& totals : running) finished_.push_back(totals);
  }

  /// A compensated total is twice the size of a plain one, and so is visited only after each stretch of columns.
  void take_by_stretches(const std::vector<Reducer>& reducers, const std::vector<Totals>& running) {
    std::vector<PartialArray> sums;
    sums.reserve(reducers.size());
    for (const Reducer& reducer : reducers) sums.emplace_back(frame_, reducer.identity(1), block_room(frame_.schedule));
    builder_.for_(share_.column_begin, share_.column_end, longest_plain_stretch, [&](Value first) {
      for_block([&](const Step& step) {
        for (std::size_t k = 0; k < reducers.size(); ++k) sums[k].store(step.first, reducers[k].identity(step.lanes));
      });
      take(first, minimum(first + longest_plain_stretch, share_.column_end), reducers, sums);
      for_block([&](const Step& step) {
        for (std::size_t k = 0; k < reducers.size(); ++k) {
          const Partial total = running[k].load(step.first, step.lanes);
          running[k].store(step.first, reducers[k].add_to_total(total, sums[k].load(step.first, step.lanes)));
        }
      });
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  Share share_;
  Scope group_;
  Value ahead_;
  std::vector<Totals> finished_;
  int phase_ = 0;
};

}  // namespace

void build_cpu_across(Frame& frame) { Across(frame).build(); }

}  // namespace accy::jit
